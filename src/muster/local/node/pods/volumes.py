"""A pod's volumes, as folders and files on this machine."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from muster.kube.client import Json
from muster.kube.errors import KubeError
from muster.kube.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES
from muster.local.node.errors import BlockedError, MissingError, UnsupportedError
from muster.local.node.machine import Machine
from muster.local.node.objects.container import Container, VolumeMount
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward
from muster.local.node.pods.environment import expand
from muster.local.node.pods.projection import Source, project, write_files
from muster.local.node.sandboxes.sandbox import Mount, Sandbox

# Admission adds this volume to every pod. Ours get their credentials from api_access.py instead.
API_ACCESS = "kube-api-access-"
PROJECTED = ("configMap", "secret", "downwardAPI", "projected")
REFRESH_SECONDS = 5


@dataclass(frozen=True)
class _Volume:
    path: Path
    read_only: bool = False


class Volumes:
    """The volumes of one pod. Each is created when a container first needs it."""

    def __init__(
        self,
        folder: Path,
        workdir: Path,
        machine: Machine,
        sandbox: Sandbox,
        downward: Downward,
        data: Data,
    ) -> None:
        self._folder = folder
        self._workdir = workdir
        self._machine = machine
        self._sandbox = sandbox
        self._downward = downward
        self._data = data
        self._declared = {volume["name"]: volume for volume in downward.pod.spec.volumes}
        self._made: dict[str, _Volume] = {}
        self._making = asyncio.Lock()

    async def mounts(self, container: Container, variables: Mapping[str, str]) -> list[Mount]:
        await self._refresh()
        mounts = []
        for wanted in container.volume_mounts:
            try:
                if not wanted.name.startswith(API_ACCESS):
                    mounts.append(self._mount(await self._volume(wanted.name), wanted, variables))
            except BlockedError as error:
                raise type(error)(f'volume "{wanted.name}": {error}') from None
        workdir = self._workdir
        for mount in mounts:
            _require_on_host(Path(mount.target), f"to mount {mount.target}", mounts, workdir)
        if (folder := workdir / container.working_dir) != workdir:
            _require_on_host(folder, "as the workingDir", mounts, workdir)
        return mounts

    async def keep_current(self) -> None:
        """Follow changes to ConfigMaps and Secrets, until cancelled."""
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            await self._refresh()

    async def _refresh(self) -> None:
        async with self._making:
            for name in self._made:
                kind, source = self._source_of(name)
                if kind in PROJECTED:
                    # As on a kubelet, the last files stay if their source has been deleted.
                    with suppress(BlockedError, KubeError, OSError):
                        await self._make(kind, source, self._folder / name)

    def _source_of(self, name: str) -> tuple[str, Json]:
        [kind] = self._declared[name].keys() - {"name"}
        return kind, self._declared[name][kind]

    def _mount(self, volume: _Volume, wanted: VolumeMount, variables: Mapping[str, str]) -> Mount:
        part = wanted.sub_path or expand(wanted.sub_path_expr, variables)
        source = volume.path / part
        if not source.resolve().is_relative_to(volume.path.resolve()):
            raise UnsupportedError(f"the subPath {part} leads out of the volume")
        ours = source.is_relative_to(self._machine.folder)
        if not source.exists():
            if not ours:
                raise MissingError(f"{source} does not exist on this machine; create it")
            source.mkdir(parents=True)
        target = str(Path("/", wanted.mount_path))
        return Mount(str(source), target, volume.read_only or wanted.read_only, ours)

    async def _volume(self, name: str) -> _Volume:
        async with self._making:
            if name not in self._made:
                self._made[name] = await self._make(*self._source_of(name), self._folder / name)
            return self._made[name]

    async def _make(self, kind: str, source: Json, folder: Path) -> _Volume:
        match kind:
            case "emptyDir":
                return self._empty(folder, in_memory=source.get("medium") == "Memory")
            case "hostPath":
                return _Volume(self._workdir / source["path"])
            case "persistentVolumeClaim":
                path = await self._claimed(source["claimName"])
                return _Volume(path, source.get("readOnly", False))
            case _ if kind in PROJECTED:
                return await self._projected(kind, msgspec.convert(source, Source), folder)
        raise UnsupportedError(
            f"the local node has no {kind} volumes; use a hostPath, an emptyDir or a claim"
        )

    def _empty(self, folder: Path, in_memory: bool = False) -> _Volume:
        folder.mkdir(parents=True, exist_ok=True)
        if in_memory:
            self._sandbox.keep_in_memory(folder)
        return _Volume(folder)

    async def _projected(self, kind: str, source: Source, folder: Path) -> _Volume:
        files = await project(kind, source, self._downward, self._data)
        self._empty(folder)
        write_files(files, folder, source.default_mode)
        return _Volume(folder, read_only=True)

    async def _claimed(self, name: str) -> Path:
        claim = await self._data.fetch(PERSISTENT_VOLUME_CLAIMS, name)
        bound_to = claim["spec"].get("volumeName") if claim else None
        volume = await self._data.fetch(PERSISTENT_VOLUMES, bound_to) if bound_to else None
        if volume is None:
            problem = "is not bound" if claim else "not found"
            raise MissingError(f'persistentvolumeclaim "{name}" {problem}')
        if place := volume["spec"].get("hostPath") or volume["spec"].get("local"):
            return Path(place["path"])
        raise UnsupportedError(
            f'"{name}" is bound to a volume that is neither hostPath nor local; '
            "leave storageClassName and volumeName out of the claim"
        )


def _require_on_host(path: Path, purpose: str, mounts: list[Mount], workdir: Path) -> None:
    """Require that a mount point inside one of the user's folders exists.

    If we made one up, other processes would not see new files beside it until the container ended.
    """
    if workdir != Path("/"):
        mounts = [*mounts, Mount(str(workdir), str(workdir), ours=False)]
    around = [mount for mount in mounts if Path(mount.target) in path.parents]
    outer = max(around, key=lambda mount: len(mount.target), default=None)
    if outer and not (outer.ours or outer.read_only):
        point = outer.source / path.relative_to(outer.target)
        if not point.exists():
            raise MissingError(f"{point} is needed {purpose}; create it")
