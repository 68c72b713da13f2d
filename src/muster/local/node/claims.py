"""The default storage class, which gives each claim a folder among the node's files."""

import asyncio
import shutil
from pathlib import Path

import msgspec
import structlog

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.informer import Informer
from muster.kube.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, STORAGE_CLASSES
from muster.local.node.objects.container import Resources
from muster.local.node.objects.metadata import Fields, Metadata
from muster.local.node.tasks import meanwhile

log = structlog.get_logger()

CLASS_NAME = "local"
PROVISIONER = "muster.dev/local"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
CLAIMS_FOLDER = "claims"
STORAGE_CLASS = {
    "apiVersion": STORAGE_CLASSES.api_version,
    "kind": STORAGE_CLASSES.kind,
    "metadata": {
        "name": CLASS_NAME,
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": PROVISIONER,
}


class ClaimSpec(Fields, frozen=True):
    access_modes: list[str] = []
    resources: Resources = Resources()
    volume_name: str = ""


class Claim(Fields, frozen=True):
    metadata: Metadata
    spec: ClaimSpec

    @property
    def wants_volume(self) -> bool:
        """True once the controller manager has found no volume and asks us for one."""
        asked = self.metadata.annotations.get("volume.kubernetes.io/storage-provisioner")
        return asked == PROVISIONER and not self.spec.volume_name


class VolumeSpec(Fields, frozen=True):
    persistent_volume_reclaim_policy: str = ""


class VolumeStatus(Fields, frozen=True):
    phase: str = ""


class Volume(Fields, frozen=True):
    metadata: Metadata
    spec: VolumeSpec
    status: VolumeStatus = VolumeStatus()

    @property
    def wants_deleting(self) -> bool:
        return (
            self.metadata.annotations.get(PROVISIONED_BY) == PROVISIONER
            and self.status.phase == "Released"
            and self.spec.persistent_volume_reclaim_policy == "Delete"
        )


def name_file(folder: Path) -> Path:
    """The file that says `namespace/name` of the claim that has this folder.

    It lets the files be kept under the claim's name after the cluster's objects have gone.
    """
    return folder.with_suffix(".name")


class Provisioner:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client = client
        self._folder = folder
        self._changed = asyncio.Event()
        self._claims = Informer(
            client, PERSISTENT_VOLUME_CLAIMS, msgspec.json.Decoder(Claim).decode, self._wake
        )
        self._volumes = Informer(
            client, PERSISTENT_VOLUMES, msgspec.json.Decoder(Volume).decode, self._wake
        )

    async def run(self) -> None:
        async with meanwhile(self._claims.run(), self._volumes.run()):
            while True:
                try:
                    await self._client.apply(STORAGE_CLASSES, None, CLASS_NAME, STORAGE_CLASS)
                    while True:
                        await self._catch_up()
                        await self._changed.wait()
                except (KubeError, OSError) as error:
                    log.warning("cannot provision claims", error=str(error))
                    await asyncio.sleep(1)

    def _wake(self, *_: object) -> None:
        self._changed.set()

    async def _catch_up(self) -> None:
        self._changed.clear()
        for claim in [claim for claim in self._claims if claim.wants_volume]:
            await self._provide(claim)
        for volume in [volume for volume in self._volumes if volume.wants_deleting]:
            await self._delete(volume.metadata)

    async def _provide(self, claim: Claim) -> None:
        name = f"pvc-{claim.metadata.uid}"
        if not self._volumes.get("", name):
            folder = self._folder / name
            folder.mkdir(parents=True, exist_ok=True)
            name_file(folder).write_text(f"{claim.metadata.namespace}/{claim.metadata.name}")
            await self._client.apply(PERSISTENT_VOLUMES, None, name, self._volume(name, claim))

    async def _delete(self, volume: Metadata) -> None:
        folder = self._folder / volume.name
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        name_file(folder).unlink(missing_ok=True)
        await self._client.delete(PERSISTENT_VOLUMES, None, volume.name, uid=volume.uid)

    def _volume(self, name: str, claim: Claim) -> Json:
        its = claim.metadata
        return {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
            "spec": {
                "storageClassName": CLASS_NAME,
                "capacity": {"storage": claim.spec.resources.requests["storage"]},
                "accessModes": claim.spec.access_modes,
                "claimRef": {"namespace": its.namespace, "name": its.name, "uid": its.uid},
                "persistentVolumeReclaimPolicy": "Delete",
                "hostPath": {"path": str(self._folder / name)},
            },
        }
