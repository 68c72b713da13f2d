"""Local clusters for commands to use: a throwaway one, or the one that stays."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.local import programs
from muster.local.assembly import Cluster, Setup, assemble
from muster.local.components import API_SERVER
from muster.local.errors import LocalError, trying_to
from muster.local.home import child_environment, home
from muster.local.locks import locked
from muster.local.parts import POLL_SECONDS
from muster.local.process import open_log
from muster.local.scratch import scratch_folder
from muster.local.stored import StoredCluster

__all__ = ["Cluster", "Setup", "Status", "down", "status", "temporary_cluster", "up"]

ANSWER_SECONDS = 10
STOP_SECONDS = 60


@dataclass(frozen=True)
class Status:
    state: Literal["absent", "down", "changing", "up"]
    """`absent` has nothing stored. `changing` is on its way up or down."""
    kubeconfig: Path
    programs: Path | None = None
    workdir: Path | None = None
    notices: Mapping[str, str] = field(default_factory=dict)
    problems: Mapping[str, str] = field(default_factory=dict)
    """What is wrong, by part. A cluster that is up and has none is healthy."""


@asynccontextmanager
async def temporary_cluster(setup: Setup) -> AsyncIterator[Cluster]:
    """A cluster of its own, of which nothing is left afterwards."""
    programs.require_supported_platform()
    async with scratch_folder() as folder, assemble(folder, setup, durable=False) as cluster:
        yield cluster


async def up(setup: Setup) -> Status:
    """Start the cluster that stays. One that is already up keeps the setup that it has."""
    await programs.fetch()  # Here, where the user can see the progress.
    async with _sole_use() as stored:
        if not stored.read_report():
            await _stop(stored)
            await _start(stored, replace(setup, workdir=Path.cwd() / setup.workdir))
        return await status()


async def status() -> Status:
    stored = _stored()
    if report := stored.read_report():
        return Status(
            "up",
            stored.kubeconfig,
            programs=Path(report.programs),
            workdir=Path(report.workdir),
            notices=report.notices,
            problems=await _check_api(stored.kubeconfig) | report.problems,
        )
    if stored.keeper_is_alive():
        return Status("changing", stored.kubeconfig)
    return Status("down" if stored.folder.exists() else "absent", stored.kubeconfig)


async def down(*, erase: bool = False) -> None:
    """Stop the cluster that stays, if it runs. Its objects and volumes are kept unless `erase`."""
    async with _sole_use() as stored:
        await _stop(stored)
        if erase and stored.folder.exists():
            # By way of a rename, so that an interruption cannot leave half a cluster.
            async with scratch_folder() as doomed:
                stored.folder.rename(doomed / "erased")


def _stored() -> StoredCluster:
    stored = StoredCluster(home() / "cluster")
    with trying_to("read the local cluster"):
        stored.check_format()
    return stored


@asynccontextmanager
async def _sole_use() -> AsyncIterator[StoredCluster]:
    async with locked("cluster"):
        with trying_to("change the local cluster"):
            yield _stored()


async def _start(stored: StoredCluster, setup: Setup) -> None:
    with _keeper(stored, setup):
        await _until(lambda: stored.read_report() or not stored.keeper_is_alive())
    if not stored.keeper_is_alive():
        last_words = stored.keeper_log.read_text(errors="replace").strip()
        raise LocalError(last_words or "the local cluster was stopped while it started")


@contextmanager
def _keeper(stored: StoredCluster, setup: Setup) -> Iterator[None]:
    """Start a keeper. It stays only if it has the cluster ready before the block ends."""
    with os.fdopen(stored.prepare_for_keeper()) as pipe, open_log(stored.keeper_log) as log:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "muster.local.keeper", stored.folder, str(pipe.fileno())],
            cwd=stored.folder,
            env=child_environment(),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[pipe.fileno()],
            start_new_session=True,
        )
    # If we outlive the keeper, it must not linger as a zombie.
    threading.Thread(target=keeper.wait, daemon=True).start()
    assert keeper.stdin
    with suppress(BrokenPipeError), keeper.stdin as lifeline:
        pickle.dump(setup, lifeline)
        lifeline.flush()
        yield


async def _stop(stored: StoredCluster) -> None:
    stored.ask_keeper_to_stop()
    try:
        await asyncio.wait_for(_until(lambda: not stored.keeper_is_alive()), STOP_SECONDS)
    except TimeoutError:
        raise LocalError(
            f"the local cluster did not stop in {STOP_SECONDS} s; "
            "killing its `muster.local.keeper` process ends all of it"
        ) from None


async def _until(holds: Callable[[], object]) -> None:
    while not holds():  # noqa: ASYNC110 (it is another process that we wait for)
        await asyncio.sleep(POLL_SECONDS)


async def _check_api(config: Path) -> dict[str, str]:
    """The keeper notices a part that has ended, but not one that hangs."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS), Client(kubeconfig.load(config)) as client:
            await client.transport.request("GET", "/readyz")
    except (KubeError, TimeoutError) as error:
        cause = str(error) or "it did not answer in time"
        return {API_SERVER: f"the local cluster's {API_SERVER} is not ready: {cause}"}
    return {}
