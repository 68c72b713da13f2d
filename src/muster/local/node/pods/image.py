"""What stands in for a pod's image: the user's folder, Python and variables, made safe to use."""

import asyncio
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from muster.kube.client import Client
from muster.kube.origin import IN_POD, Origin
from muster.local.node.machine import Machine
from muster.local.node.objects.pod import Pod
from muster.local.node.pods.api_access import ApiAccess, credential_mounts
from muster.local.node.python.layer import Layer
from muster.local.node.sandboxes.sandbox import Mount, Sandbox


@dataclass(frozen=True)
class Image:
    """The stand-in for an image, which all containers of one pod share."""

    machine: Machine
    sandbox: Sandbox
    origin: Origin
    folder: Path
    """The folder of the files that the node generated for the pod."""
    seen_at: Path
    """Where the pod sees that folder."""
    python: Layer
    api: ApiAccess

    @classmethod
    async def build(
        cls,
        pod: Pod,
        origin: Origin,
        folder: Path,
        machine: Machine,
        sandbox: Sandbox,
        client: Client,
    ) -> "Image":
        # A volume at /home or /tmp could hide the node's folder, but pods rarely mount over /run.
        seen_at = Path(f"/run/muster-{pod.metadata.uid[:8]}") if sandbox.can_mount else folder
        installation, scripts = await machine.pythons.get(origin.python)
        python = Layer(installation, seen_at / "python")
        api = ApiAccess.read(machine.kubeconfig, pod.metadata.namespace)

        def write_files() -> None:
            shutil.rmtree(folder, ignore_errors=True)  # An earlier try may have left some.
            python.create(folder / "python", scripts)
            api.write_kubeconfig(folder)

        await asyncio.to_thread(write_files)
        if sandbox.can_mount:
            await api.write_service_account(folder, client)
        for port in (api.port, *machine.shared_ports):
            await sandbox.share_loopback_port(port)
        return cls(machine, sandbox, origin, folder, seen_at, python, api)

    def variables(self, declared: Mapping[str, str]) -> dict[str, str]:
        """The container's environment: the user's variables, overridden by those `declared`."""
        variables = self.python.inherited(self.sandbox.inherited)
        variables = self.api.inherited(variables, self.seen_at, self.sandbox.can_mount)
        variables[IN_POD] = json.dumps({"server": self.api.server, **self.origin.as_annotations()})
        # With an empty KUBECONFIG, clients would fall back to the user's own ~/.kube/config.
        variables |= {
            name: value for name, value in declared.items() if value or name != "KUBECONFIG"
        }
        return variables | self.python.search_paths(variables)

    def mounts(self, volumes: list[Mount], declared: Mapping[str, str], start: Path) -> list[Mount]:
        """The mounts that go beneath a container's volumes. `start` is its working folder."""
        if not self.sandbox.can_mount:
            return []
        user = self.python.installation
        covers = {Path(mount.target) for mount in volumes if mount.source != mount.target}
        # A volume at /tmp or /home must not hide the user's folder or Python.
        needed = {
            self.origin.folder,
            *map(Path, [user.prefix, user.base_prefix, *user.site_packages]),
        }
        hidden = [each for each in needed if covers.intersection(each.parents) and each.exists()]
        protected = user.folders_to_protect(self.origin.folder)
        kubeconfigs = filter(None, declared.get("KUBECONFIG", "").split(os.pathsep))
        named = [start / os.path.expanduser(name) for name in kubeconfigs]  # noqa: PTH111
        return [
            Mount(str(self.folder), str(self.seen_at)),
            *(
                Mount(str(each), str(each), ours=False)
                for each in hidden
                if not any(each.is_relative_to(folder) for folder in protected)
            ),
            *(Mount(str(each), str(each), ours=False, copy_on_write=True) for each in protected),
            *credential_mounts(self.folder, named),
        ]
