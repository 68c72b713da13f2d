"""Turning a container's spec into the command, environment and mounts to run it with."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.origin import Origin
from muster.kube.resources import Resource
from muster.local.node.errors import MissingError, UnsupportedError
from muster.local.node.gpus import Allocation
from muster.local.node.logs import Log
from muster.local.node.machine import Machine
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward
from muster.local.node.pods.environment import declared_variables, expand
from muster.local.node.pods.image import Image
from muster.local.node.pods.tokens import Tokens
from muster.local.node.pods.volumes import Volumes
from muster.local.node.sandboxes.sandbox import Launch, Mount, Sandbox
from muster.local.node.write_back import keep_shadowed_files


class Launcher:
    """Prepares the containers of one pod."""

    def __init__(
        self,
        pod: Pod,
        folder: Path,
        sandbox: Sandbox,
        client: Client,
        machine: Machine,
        gpus: Allocation,
    ) -> None:
        self.sandbox = sandbox
        self._pod = pod
        self._folder = folder
        self._client = client
        self._gpus = gpus
        self._machine = machine
        default = Origin(machine.workdir, Path(sys.executable))
        self._origin = default.overridden_by(pod.metadata.annotations)
        self._image: Image | None = None
        self._building = asyncio.Lock()
        self._data = Data(self._fetch, Tokens(pod, client))
        self._downward = Downward(pod, sandbox.address_in_variables, machine.capacity)
        self._volumes = Volumes(
            folder / "volumes", self._origin.folder, machine, sandbox, self._downward, self._data
        )

    async def prepare(self, container: Container) -> Launch:
        """Work out how to run the container, or raise a `BlockedError` if it cannot run yet."""
        if not container.command:
            raise UnsupportedError(
                f'container "{container.name}" has no command, and the local node does not pull '
                f"the image {container.image} to find its entrypoint; "
                'give it one, such as command: ["python", "train.py"]'
            )
        try:
            self._require_folder()
            image = await self._built_image()
            launch = self.sandbox.fit(container, await self._as_declared(container, image))
        except (KubeError, OSError, ValueError) as error:
            raise MissingError(f"cannot prepare the container: {error}") from None
        argv = [expand(word, launch.variables) for word in launch.argv]
        return replace(launch, argv=argv, variables=self._all_variables(container, launch, image))

    @asynccontextmanager
    async def files_for(self, launch: Launch, log: Log) -> AsyncIterator[None]:
        """Run a container inside this block. Its end keeps the files that belong to the user."""
        try:
            yield
        finally:
            if launch.confinement:
                scratch = Path(launch.confinement.scratch)
                for note in await asyncio.to_thread(
                    keep_shadowed_files, scratch, self._origin.folder
                ):
                    log.write(os.fsencode(f"[{note}]\n"))
                await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)

    async def keep_volumes_current(self) -> None:
        await self._volumes.keep_current()

    def message_file(self, container: Container) -> Path:
        return self._folder / f"{container.name}.message"

    def _require_folder(self) -> None:
        if not self._origin.folder.is_dir():
            raise MissingError(
                f"the pod runs in the folder {self._origin.folder}, which no longer exists; "
                "restore that folder, or submit the job again from another"
            )

    async def _built_image(self) -> Image:
        async with self._building:
            self._image = self._image or await Image.build(
                self._pod,
                self._origin,
                self._folder / "image",
                self._machine,
                self.sandbox,
                self._client,
            )
            return self._image

    async def _as_declared(self, container: Container, image: Image) -> Launch:
        variables = await declared_variables(container, self._downward, self._data)
        folder = self._origin.folder / container.working_dir
        volumes = await self._volumes.mounts(container, variables)
        message = self.message_file(container)
        message.write_bytes(b"")
        mounts = [
            *image.mounts(volumes, variables, folder),
            *volumes,
            Mount(str(message), container.termination_message_path),
        ]
        return Launch([*container.command, *container.args], variables, str(folder), mounts)

    def _all_variables(self, container: Container, launch: Launch, image: Image) -> dict[str, str]:
        return image.variables(
            {
                "HOSTNAME": self._pod.hostname,
                "PWD": launch.folder,
                # Without this, a script's output would reach its log only when it exits.
                "PYTHONUNBUFFERED": "1",
                **launch.variables,
                **self._gpus.variables(container, launch.variables),
            }
        )

    async def _fetch(self, resource: Resource, name: str) -> Json | None:
        return await self._client.get(resource, self._pod.metadata.namespace, name)
