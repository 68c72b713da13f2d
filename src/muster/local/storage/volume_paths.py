"""Pointing PersistentVolumes at their folders again, after the cluster's folder has moved."""

from pathlib import Path

import msgspec

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.resources import PERSISTENT_VOLUMES
from muster.local.errors import LocalError, trying_to
from muster.local.files.folders import write_whole
from muster.local.node.claims import CLAIMS_FOLDER, PROVISIONED_BY, PROVISIONER
from muster.local.node.machine import NODE_FOLDER

KEPT_METADATA = ("name", "labels", "annotations", "finalizers", "ownerReferences")


async def correct_volume_paths(cluster: Path, client: Client) -> None:
    """Correct each volume's path.

    Call this before the controller manager starts, so that it never sees a claim without its
    volume.

    A volume's path cannot be changed, so the volume is deleted and created again. The new one is
    written to a file first, from which the next start carries on if this one is interrupted.
    """
    pending = cluster / "replacement-volume.json"
    try:
        with trying_to("correct the paths of the local cluster's volumes"):
            if pending.exists():
                await _replace(client, pending)
            for volume in await client.list_all(PERSISTENT_VOLUMES):
                if replacement := _corrected(volume, cluster):
                    write_whole(pending, msgspec.json.encode(replacement))
                    await _replace(client, pending)
    except KubeError as error:
        raise LocalError(f"cannot correct the path of a PersistentVolume: {error}") from None


def _corrected(volume: Json, cluster: Path) -> Json | None:
    """None if the volume's path is right, or if the node did not provision it."""
    metadata, spec = volume["metadata"], volume["spec"]
    path = Path(spec.get("hostPath", {}).get("path", ""))
    right = cluster.resolve() / NODE_FOLDER / CLAIMS_FOLDER / metadata["name"]
    ours = metadata.get("annotations", {}).get(PROVISIONED_BY) == PROVISIONER
    if not ours or path.name != right.name or path == right:
        return None
    return {
        "metadata": {key: metadata[key] for key in KEPT_METADATA if key in metadata},
        "spec": {**spec, "hostPath": {**spec["hostPath"], "path": str(right)}},
    }


async def _replace(client: Client, pending: Path) -> None:
    replacement = msgspec.json.decode(pending.read_bytes())  # noqa: ASYNC240
    name = replacement["metadata"]["name"]
    if stored := await client.get(PERSISTENT_VOLUMES, None, name):
        await client.patch(PERSISTENT_VOLUMES, None, name, {"metadata": {"finalizers": None}})
        await client.delete(PERSISTENT_VOLUMES, None, name, uid=stored["metadata"]["uid"])
    await client.create(PERSISTENT_VOLUMES, None, replacement)
    pending.unlink()  # noqa: ASYNC240
