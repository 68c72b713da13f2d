"""The Python API, which the command line uses too.

Every call blocks, so none needs an event loop.
"""

import logging
import weakref
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from typing import Any, Self, TypeVar

from muster.api.stacks import Stacks
from muster.api.status import Status
from muster.client.background import Background
from muster.client.jobs import actions, lookup, stacks, trigger, watches
from muster.client.jobs.lookup import ClusterObject, Identity
from muster.client.logs import attempts, follower, snapshot
from muster.client.logs.follower import ConnectionNotice, LogOptions, Printed, StatusChanged, Update
from muster.client.logs.sources import Line, Output, ReplicaFilter, lines_of
from muster.client.manifests import Manifest, ManifestError, Source, read_manifests
from muster.client.submit import rerun, submission
from muster.client.views.nodes import NodeRanking, rank_nodes
from muster.client.views.waits import WaitNotices
from muster.kube import kubeconfig as kubeconfigs
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.model.time_spent import TimeBreakdown, time_spent

T = TypeVar("T")

log = logging.getLogger("muster")

LONGEST_FOLLOWED_LINE = 16 * 1024 * 1024


def connect(
    kubeconfig: str | PathLike[str] | None = None,
    *,
    context: str | None = None,
    namespace: str | None = None,
) -> "Cluster":
    """Connect to the cluster that kubectl would use, unless the arguments name another.

    The connection is closed by a `with` block or `close`, or else once nothing refers to it.
    """
    return Cluster(kubeconfigs.choose(kubeconfig, context, namespace))


class Cluster:
    """A connection to a cluster, and to one namespace in it. `connect` makes one."""

    def __init__(self, config: kubeconfigs.Config) -> None:
        async def connected() -> Client:
            return Client(config)

        self.namespace = config.namespace
        self._background = Background()
        self._client = self._background.call(connected())
        self._close = weakref.finalize(self, self._background.close, self._client.transport.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Jobs that were submitted through it keep running."""
        self._close()

    def submit(self, manifest: Source) -> "Job":
        """Submit one job or schedule, together with any other objects in its file."""
        manifests = read_manifests([manifest])
        if (count := sum(bool(each.kind or each.is_schedule) for each in manifests)) != 1:
            raise ManifestError(
                [f"there are {count} jobs here; submit takes one, and submit_all any"]
            )
        return self._send(manifests)[0]

    def submit_all(self, *manifests: Source) -> list["Job"]:
        """Submit any number of jobs, such as a chain. If one is refused, none starts."""
        return self._send(read_manifests(manifests))

    def _send(self, manifests: Sequence[Manifest]) -> list["Job"]:
        sent = self.call(submission.submit, manifests)
        return [Job(self, each) for each in sent if each.resource.kind in lookup.RESOURCES]

    def job(self, name: str) -> "Job":
        """Find a job or schedule by its name, or by `kind/name` if two kinds share the name."""
        return Job(self, self.call(lookup.find, name).identity)

    def jobs(self, selector: str = "", *, all_namespaces: bool = False) -> list["Job"]:
        """List the jobs and schedules that a label selector matches."""
        found = self.call(lookup.select, None if all_namespaces else self.namespace, selector)
        return [Job(self, each.identity) for each in found]

    def nodes(self, *, all_namespaces: bool = False) -> NodeRanking:
        """Rank nodes by the failures and disruptions that began on them. This reads only jobs."""
        return self.call(rank_nodes, None if all_namespaces else self.namespace)

    def rerun(self, *jobs: "Job") -> list["Job"]:
        """Run copies of finished jobs. A failed job's chain is rerun from the step that failed."""
        copies = self.call(rerun.rerun, [job.read() for job in jobs])
        return [Job(self, each) for each in copies]

    def call(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: object) -> T:
        """Run `work(client, *arguments)`. This is for Muster's own code, and may change."""
        return self._background.call(work(self._client, *arguments))

    def stream(
        self, work: Callable[[Client, Callable[[T], None]], Coroutine[Any, Any, Any]]
    ) -> Iterator[T]:
        """Run `work(client, emit)`, and yield each value that it passes to `emit`."""
        return self._background.stream(lambda emit: work(self._client, emit))


@dataclass(frozen=True)
class Job:
    """One job or schedule, identified by its UID.

    A later one of the same name is a different job.
    """

    cluster: Cluster = field(repr=False, compare=False)
    identity: Identity

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def kind(self) -> str:
        return self.identity.resource.kind

    def __repr__(self) -> str:
        return str(self.identity)

    def read(self) -> ClusterObject:
        """Fetch the current version. The result's `body` is the whole object."""
        return self.cluster.call(lookup.reread, self.identity)

    def status(self) -> Status:
        return self.read().job.status

    def time_spent(self) -> TimeBreakdown | None:
        """Where the job's time has gone up to now, and its goodput. None if that is unknown."""
        return time_spent(self.status(), datetime.now(UTC))

    def wait(self, timeout: float | None = None) -> Status:
        """Wait for the job to finish and return its status, whose `ending` is Succeeded or Failed.

        Raises `TimeoutError` after `timeout` seconds.
        """
        notices = log.warning, WaitNotices(log.info).update
        [outcome] = self.cluster.call(watches.wait_for_all, [self.identity], timeout, *notices)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def logs(
        self,
        *,
        role: str | None = None,
        rank: int | None = None,
        tail: int | None = None,
        attempt: int | None = None,
    ) -> list[Line]:
        """Return what the job's pods have printed, merged by time.

        With `attempt`, return the log that was saved of the failure that ended that attempt.
        With `role` or `rank` as well, return what has been kept of those replicas in it.
        """
        if tail is not None and tail < 0:
            raise ValueError("tail cannot be negative")
        job = self.read().job
        if attempt is not None:
            if role is None and rank is None:
                lines = self.cluster.call(snapshot.saved, job, attempt)
            else:
                choice = ReplicaFilter(role, rank)
                lines = self.cluster.call(attempts.of_attempt, job, attempt, choice)
            return lines if tail is None else attempts.last_of_each(lines, tail)
        with snapshot.merged_logs() as merged:
            self.cluster.call(snapshot.download, job, ReplicaFilter(role, rank), tail, merged)
            return list(lines_of(merged))

    def follow(
        self, *, role: str | None = None, rank: int | None = None, tail: int | None = None
    ) -> Iterator[Line]:
        """Yield the job's output, across restarts, until it ends. A slow reader loses no lines."""
        options = LogOptions(ReplicaFilter(role, rank).of(self.read().job), tail)
        updates: Iterator[Update] = self.cluster.stream(
            lambda client, emit: follower.follow(client, [self.identity], emit, options)
        )
        yield from lines_of(_outputs(updates), LONGEST_FOLLOWED_LINE)

    def stacks(self, *, stall: bool = False) -> Stacks:
        """Return where a supervised job's ranks stand, grouped by their Python stacks.

        With `stall`, or once the job has ended, return those that were saved at its latest stall.
        """
        return self.cluster.call(stacks.stacks, self.read(), stall)

    def suspend(self) -> bool:
        """Suspend the job or schedule. Returns False if it was suspended already."""
        return self.cluster.call(actions.set_suspended, self.read(), True)

    def resume(self) -> bool:
        """Resume the job or schedule. Returns False if it was not suspended."""
        return self.cluster.call(actions.set_suspended, self.read(), False)

    def restart(self, *, pods: bool = False) -> None:
        """Restart all replicas of a running job. This does not count against `backoffLimit`.

        A supervised group keeps its pods, unless `pods` is true.
        """
        self.cluster.call(actions.restart, self.read(), pods)

    def delete(self) -> None:
        self.cluster.call(actions.delete, self.read())

    def trigger(self) -> str:
        """Run a schedule now. Returns the run's name."""
        if self.identity.is_job:
            raise KubeError(f"{self} is not a schedule; `rerun` runs a copy of a job")
        return self.cluster.call(trigger.trigger, self.name, self.identity.namespace)


def _outputs(updates: Iterator[Update]) -> Iterator[Output]:
    waits = WaitNotices(log.info)
    for update in updates:
        if isinstance(update, Printed):
            yield update.output
        elif isinstance(update, ConnectionNotice):
            log.warning(update.message)
        elif isinstance(update, StatusChanged):
            waits.update(update.identity, update.job.status)
