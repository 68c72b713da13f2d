"""Assembling a whole cluster in a folder: the control plane, the node and any add-ons."""

import signal
import sys
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from muster.kube import kubeconfig
from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.resources import NODES
from muster.local.control_plane import ControlPlane, Objects, control_plane, true_condition
from muster.local.errors import LocalError
from muster.local.files.home import child_environment, make_private
from muster.local.node import shutdown
from muster.local.node.machine import NODE_NAME, NOTICE_PREFIX
from muster.local.ports import remembered_port
from muster.local.processes.component_set import ComponentSet
from muster.local.processes.process import Component, Process
from muster.local.shutdown.grace_period import OnWaiting, stopping_pods, wait_for_stop
from muster.local.storage.volume_paths import correct_volume_paths

NODE_GRACE_SECONDS = 5
"""How long the node gets to report that its pods have ended, before it is killed."""
ADDON_PORT = "$(ADDON_PORT)"
"""Stands for a port that an add-on may listen on, and that pods reach at 127.0.0.1.

Pods outlast a restart of the cluster, so it is the same each time unless another program has it.
"""


@dataclass(frozen=True)
class Setup:
    objects: Objects = ()
    """Objects to apply at each start, before any controller runs."""
    addons: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Commands to run beside the cluster, by name.

    They get KUBECONFIG, and are stopped with SIGKILL. `ADDON_PORT` in a command is replaced.
    """
    workdir: Path = field(default_factory=Path.cwd)
    """Where pods run."""
    node: bool = True


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path
    programs: Path
    notices: Mapping[str, str]
    """One-line notices from the node for the user, by name."""
    components: ComponentSet
    folder: Path
    addons: Collection[str]
    on_waiting: OnWaiting

    async def broken(self) -> LocalError:
        """Wait until a component has exited, and return an error that names it."""
        return await self.components.broken()

    async def stop_pods(self) -> None:
        """Give each pod its grace period, and wait for all to end. Their logs can still be read."""
        # Stop the add-ons first, or the operator would replace each pod as it stopped.
        for name in self.addons:
            self.components[name].stop()
        if node := self._node():
            node.send_signal(signal.Signals[shutdown.STOP_PODS])
            left = stopping_pods(self.folder)
            await wait_for_stop(
                self.folder, lambda: not node.running or left.read() == [], self.on_waiting
            )

    def kill_pods(self) -> None:
        """Kill the pods without a grace period. The node exits too."""
        if node := self._node():
            node.stop()

    def _node(self) -> Process | None:
        return next((each for each in self.components if each.component.name == "node"), None)


@asynccontextmanager
async def assemble(
    folder: Path, setup: Setup, *, durable: bool, on_waiting: OnWaiting = lambda pods: None
) -> AsyncIterator[Cluster]:
    """Run a cluster.

    When the block ends, pods get their grace period, unless that wait is cancelled.
    """
    fix_paths = partial(correct_volume_paths, folder) if durable else None
    async with AsyncExitStack() as stack:
        # This is reserved first, so that the control plane cannot take it.
        port = stack.enter_context(remembered_port(make_private(folder) / "addon-port"))
        plane = await stack.enter_async_context(
            control_plane(
                folder, objects=setup.objects, durable=durable, before_controllers=fix_paths
            )
        )
        for name, words in setup.addons.items():
            command = [word.replace(ADDON_PORT, str(port)) for word in words]
            environment = child_environment() | {"KUBECONFIG": str(plane.kubeconfig)}
            plane.components.start(Component(name, command, folder, environment))
        cluster = Cluster(
            plane.kubeconfig, plane.programs, {}, plane.components, folder, setup.addons, on_waiting
        )
        try:
            notices = await _start_node(plane, folder, setup.workdir, port) if setup.node else {}
            yield replace(cluster, notices=notices)
        finally:
            await cluster.stop_pods()


async def _start_node(
    plane: ControlPlane, folder: Path, workdir: Path, addon_port: int
) -> dict[str, str]:
    """Start the node, wait until it is Ready, and return its notices."""
    command = [sys.executable, "-m", "muster.local.node"]
    command += ["--folder", str(folder), "--workdir", str(Path.cwd() / workdir)]
    command += ["--share-port", str(addon_port)]
    async with Client(kubeconfig.load(plane.kubeconfig)) as client:
        try:
            # A cluster that has run before still has the Ready condition of its previous node.
            node = await client.get(NODES, None, NODE_NAME)
        except KubeError as error:
            raise LocalError(f"the local cluster stopped answering: {error}") from None
        stale = true_condition(node, "Ready")

        async def ready() -> bool:
            nonlocal node
            node = await client.get(NODES, None, NODE_NAME)
            return true_condition(node, "Ready") not in (None, stale)

        kill = signal.Signals[shutdown.KILL_PODS_AND_EXIT]
        plane.components.start(
            Component("node", command, folder, child_environment(), NODE_GRACE_SECONDS, kill)
        )
        await plane.components.until("node", ready)
    return _notices(node or {})


def _notices(node: Json) -> dict[str, str]:
    return {
        key.removeprefix(NOTICE_PREFIX): text
        for key, text in node["metadata"].get("annotations", {}).items()
        if key.startswith(NOTICE_PREFIX)
    }
