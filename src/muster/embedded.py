"""A local cluster with the Muster operator running in it, for `muster run` and `local_cluster`."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from muster.client.api import Cluster, connect
from muster.client.background import Background
from muster.client.logs.follower import Result, Update
from muster.client.manifests import Manifest
from muster.client.run import runner
from muster.install.crds import crd
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import CRDS
from muster.local import assembly
from muster.local.cluster import Callbacks, Setup, temporary_cluster
from muster.local.node.machine import Machine
from muster.local.node.tasks import first_of, unless
from muster.local.requirements import require_supported_platform
from muster.local.shutdown.signals import InProcessShutdown, SignalHandler, exiting_on
from muster.local.storage.scratch import OnKept

log = logging.getLogger("muster")

# After a signal, a reader that has paused must not keep the cluster alive.
READER_TIMEOUT_SECONDS = 5


def cluster_setup(kinds: Collection[str] | None = None) -> Setup:
    """Install the CRDs of `kinds`, or of all kinds, and run the operator.

    Fewer kinds start faster.
    """
    names = sorted(kinds or CUSTOM_RESOURCES)
    command = [sys.executable, "-m", "muster", "operator"]
    command += ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--namespace="]
    address = f"127.0.0.1:{assembly.ADDON_PORT}"
    command += [f"--supervisor-bind-address={address}", f"--supervisor-url=http://{address}"]
    command += [f"--enable-scheme={name}" for name in names]
    return Setup([(CRDS, crd(CUSTOM_RESOURCES[name])) for name in names], {"operator": command})


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    """A throwaway cluster whose pods are processes, in this Python environment and folder.

    When the block ends, pods get their grace period, and claims that hold files are kept.
    """
    require_supported_platform()
    shutdown = InProcessShutdown(log.warning)
    callbacks = Callbacks(on_kept=log.warning, on_waiting=shutdown.report_wait)
    with ExitStack() as ending:
        ending.enter_context(exiting_on(signal.SIGTERM, signal.SIGHUP))
        # The cluster's processes die with the thread that starts them, so use a thread that we
        # control.
        call = ending.enter_context(closing(Background())).call
        stack = AsyncExitStack()
        ending.callback(lambda: call(stack.aclose()))
        local = call(stack.enter_async_context(temporary_cluster(cluster_setup(), callbacks)))
        ending.callback(lambda: call(_kill_pods(local)))
        with (
            shutdown.ending_with(lambda: call(local.stop_pods())),
            connect(local.kubeconfig) as cluster,
        ):
            yield cluster


async def _kill_pods(cluster: assembly.Cluster) -> None:
    """This is a coroutine so that it runs in the thread that started the cluster's components."""
    cluster.kill_pods()


def capacity() -> Mapping[str, str]:
    """The resources that a local cluster's node would offer."""
    require_supported_platform()
    return Machine(Path.cwd(), Path.cwd()).capacity


@dataclass
class Outcome:
    results: list[Result] | None = None
    """None if a signal came before the jobs had ended."""
    interruption: signal.Signals | None = None


def run(
    manifests: Sequence[Manifest],
    *,
    on_start: Callable[[assembly.Cluster], None],
    on_update: Callable[[Update], None],
    on_notice: Callable[[str], None],
    on_kept: OnKept,
) -> Outcome:
    """Run jobs on a throwaway cluster, as `muster run` does.

    `on_notice` and `on_kept` are called while the cluster ends, and must not raise an exception.
    """
    require_supported_platform()
    outcome, signal_handler, interrupted = Outcome(), SignalHandler(on_notice), asyncio.Event()
    pods_stopped = asyncio.Event()
    callbacks = Callbacks(on_kept=on_kept, on_waiting=signal_handler.report_wait)
    setup = cluster_setup({manifest.kind.name for manifest in manifests if manifest.kind})

    async def run_jobs(cluster: assembly.Cluster) -> None:
        async with (
            Client(kubeconfig.load(cluster.kubeconfig)) as client,
            runner.running(client, manifests, on_update) as follower,
        ):
            outcome.results = await unless(interrupted, runner.results(client, follower))
            await cluster.stop_pods()  # Stop the pods while we still follow their logs.
            pods_stopped.set()

    async def time_out_slow_reader() -> None:
        await interrupted.wait()
        await pods_stopped.wait()
        await asyncio.sleep(READER_TIMEOUT_SECONDS)
        signal_handler.notify("the rest of the output is skipped, because it was not read in time")

    async def run_cluster() -> None:
        this = asyncio.current_task()
        assert this
        signal_handler.on_first = this.cancel  # There are no pods yet to wait for.
        with signal_handler.catching(signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            async with temporary_cluster(setup, callbacks) as cluster:

                def give_up() -> None:
                    cluster.kill_pods()
                    this.cancel()

                signal_handler.on_first, signal_handler.on_second_ctrl_c = interrupted.set, give_up
                on_start(cluster)
                await first_of(run_jobs(cluster), _fail_with(cluster), time_out_slow_reader())

    with suppress(asyncio.CancelledError):  # Only a signal cancels it.
        asyncio.run(run_cluster())
    return replace(outcome, interruption=signal_handler.first)


async def _fail_with(cluster: assembly.Cluster) -> None:
    raise await cluster.broken()
