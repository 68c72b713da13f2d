"""From a container's spec to exactly what is run."""

import asyncio
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.resources import Resource
from muster.local.node.errors import MissingError, UnsupportedError
from muster.local.node.gpus import Loan
from muster.local.node.machine import Machine
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward
from muster.local.node.pods.environment import declared_variables, expand
from muster.local.node.pods.volumes import Volumes
from muster.local.node.sandboxes.sandbox import Launch, Mount, Sandbox


class Launcher:
    """Prepares the containers of one pod."""

    def __init__(
        self,
        pod: Pod,
        folder: Path,
        sandbox: Sandbox,
        client: Client,
        machine: Machine,
        gpus: Loan,
    ) -> None:
        self.sandbox = sandbox
        self._pod = pod
        self._folder = folder
        self._client = client
        self._gpus = gpus
        self._workdir = machine.workdir
        self._data = Data(self._fetch)
        self._downward = Downward(pod, sandbox.address_in_variables, machine.capacity)
        self._volumes = Volumes(folder / "volumes", machine, sandbox, self._downward, self._data)

    async def prepare(self, container: Container) -> Launch:
        """Raises a `BlockedError` if it cannot run now."""
        if not container.command:
            raise UnsupportedError(
                f'container "{container.name}" has no command, and the local node does not pull '
                f"the image {container.image} to find its entrypoint; "
                'give it one, such as command: ["python", "train.py"]'
            )
        try:
            launch = self.sandbox.fit(container, await self._as_declared(container))
        except (KubeError, OSError, ValueError) as error:
            raise MissingError(f"cannot prepare the container: {error}") from None
        argv = [expand(word, launch.variables) for word in launch.argv]
        return replace(launch, argv=argv, variables=self._all_variables(container, launch))

    async def clean_up(self, launch: Launch) -> None:
        if launch.confinement:
            await asyncio.to_thread(shutil.rmtree, launch.confinement.scratch, ignore_errors=True)

    def message_file(self, container: Container) -> Path:
        return self._folder / f"{container.name}.message"

    async def _as_declared(self, container: Container) -> Launch:
        variables = await declared_variables(container, self._downward, self._data)
        mounts = await self._volumes.mounts(container, variables)
        mounts += self._uncovered(mounts)
        message = self.message_file(container)
        message.write_bytes(b"")
        mounts.append(Mount(str(message), container.termination_message_path))
        folder = str(self._workdir / container.working_dir)
        return Launch([*container.command, *container.args], variables, folder, mounts)

    def _uncovered(self, mounts: list[Mount]) -> list[Mount]:
        """A volume at /tmp or /home must not hide what stands in for the image."""
        covers = {Path(mount.target) for mount in mounts if mount.source != mount.target}
        needed = {self._workdir, Path(sys.prefix), Path(sys.base_prefix)}
        hidden = [str(folder) for folder in needed if covers.intersection(folder.parents)]
        return [Mount(folder, folder, ours=False) for folder in hidden]

    def _all_variables(self, container: Container, launch: Launch) -> dict[str, str]:
        """The user's variables take the place of the image's."""
        variables = {
            **self.sandbox.inherited,
            "HOSTNAME": self._pod.hostname,
            "PWD": launch.folder,
            # Or the output of a script would reach its log only when it ends.
            "PYTHONUNBUFFERED": "1",
            **launch.variables,
            **self._gpus.variables(container, launch.variables),
        }
        path = [str(Path(sys.executable).parent), variables.get("PATH", os.defpath)]
        return {**variables, "PATH": os.pathsep.join(path)}

    async def _fetch(self, resource: Resource, name: str) -> Json | None:
        return await self._client.get(resource, self._pod.metadata.namespace, name)
