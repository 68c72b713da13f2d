"""A local cluster with Muster in it."""

import asyncio
import signal
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from pathlib import Path

from muster.client import trial
from muster.client.api import Cluster, connect
from muster.client.background import Background
from muster.client.following import Result, Update
from muster.client.manifests import Manifest
from muster.install.crds import crd
from muster.kinds.registry import SERVED
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import CRDS
from muster.local import assembly
from muster.local.cluster import Setup, temporary_cluster
from muster.local.node.machine import Machine


def cluster_setup(kinds: Collection[str] | None = None) -> Setup:
    """Each kind that is left out makes it start sooner."""
    names = sorted(kinds or SERVED)
    command = [sys.executable, "-m", "muster", "operator"]
    command += ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--namespace="]
    command += [f"--enable-scheme={name}" for name in names]
    return Setup([(CRDS, crd(SERVED[name])) for name in names], {"operator": command})


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    """A throwaway cluster whose pods are processes, in this Python environment and folder."""
    # Its programs end with the thread that starts them, so that must be one of ours.
    with closing(Background()) as background:
        stack = AsyncExitStack()
        try:
            local = background.call(stack.enter_async_context(temporary_cluster(cluster_setup())))
            with connect(local.kubeconfig) as cluster:
                yield cluster
        finally:
            background.call(stack.aclose())


def capacity() -> Mapping[str, str]:
    """What a local cluster's node would offer."""
    return Machine(Path.cwd(), Path.cwd()).capacity


def run(
    manifests: Sequence[Manifest],
    on_start: Callable[[assembly.Cluster], None],
    tell: Callable[[Update], None],
) -> list[Result] | None:
    """Run jobs on a throwaway cluster, as `muster run` does. None if SIGTERM cut that short."""
    try:
        return asyncio.run(_run(manifests, on_start, tell))
    except asyncio.CancelledError:
        return None


async def _run(
    manifests: Sequence[Manifest],
    on_start: Callable[[assembly.Cluster], None],
    tell: Callable[[Update], None],
) -> list[Result]:
    if this := asyncio.current_task():
        with suppress(NotImplementedError):  # On Windows, the refusal comes next.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    setup = cluster_setup({manifest.kind.name for manifest in manifests if manifest.kind})
    async with (
        temporary_cluster(setup) as cluster,
        Client(kubeconfig.load(cluster.kubeconfig)) as client,
        asyncio.TaskGroup() as tasks,
    ):

        async def fail_with_the_cluster() -> None:
            raise await cluster.broken()

        guard = tasks.create_task(fail_with_the_cluster())
        on_start(cluster)
        results = await trial.run(client, manifests, tell)
        guard.cancel()
        return results
