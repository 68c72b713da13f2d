"""The history of every schedule, job and pod, recorded from watches that have no gap.

All resources are in one etcd here, so resource versions put all their changes in one order.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime
from math import inf

import msgspec

from bench.soak.scripts import Rank
from muster.api import labels
from muster.api.fields import Json
from muster.kube.client import Client
from muster.kube.resources import Resource

NAMESPACE = "default"


@dataclass
class PodRecord:
    latest: Json
    created: int
    """The resource version at which the pod was created."""
    ordinal: int
    """How many pods the same rank had before this one."""
    ended: int | None = None
    """The resource version at which the pod first showed as ended, or as deleted."""
    gone: bool = False

    @property
    def name(self) -> str:
        return str(self.latest["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.latest["metadata"]["uid"])

    @property
    def has_finalizer(self) -> bool:
        return not self.gone and labels.FINALIZER in self.latest["metadata"].get("finalizers", [])


@dataclass
class CommandRecord:
    """One run of a supervised pod's command. Its times are from the soak's own clock."""

    rank: Rank
    attempt: int
    began: float
    ended: float = inf


@dataclass
class ScheduleRecord:
    """What a schedule did with its ticks. A tick is a number of minutes since 1970."""

    first_tick: int = 0
    last_tick: int = -1
    """The last tick that came before the soak began to suspend its schedules."""
    jobs: dict[int, set[str]] = field(default_factory=dict)
    """The names of the jobs that were created for each tick."""
    started: set[int] = field(default_factory=set)
    skipped: set[int] = field(default_factory=set)
    cancelled: set[int] = field(default_factory=set)
    missed_until: int = -1
    active_runs: int = 0
    suspended: bool = False
    """True if the operator has acted on `suspend`, and so will start no more runs."""

    @property
    def due(self) -> range:
        return range(self.first_tick, self.last_tick + 1)

    def accounts_for(self, tick: int) -> bool:
        return tick in self.started or tick in self.skipped or tick <= self.missed_until


class Record:
    def __init__(self) -> None:
        self.pods: dict[str, dict[Rank, list[PodRecord]]] = defaultdict(lambda: defaultdict(list))
        """The pods of each job and rank, in the order of their creation."""
        self.commands: dict[str, list[CommandRecord]] = defaultdict(list)
        self.unanswered = Counter[tuple[str, Rank]]()
        """How often each rank's supervisor had no answer to a failure, and so ended its pod."""
        self.statuses: dict[str, Json] = {}
        self.ended: dict[str, int] = {}
        """The resource version at which each job first had a final condition."""
        self.verdicts: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """Every final condition and reason that each job has shown since it ended."""
        self.creations: dict[str, list[int]] = defaultdict(list)
        """The resource versions at which a job of each name was created."""
        self.deleted: dict[str, int] = {}
        """The resource version at which each job's deletion began."""
        self.schedules: dict[str, ScheduleRecord] = defaultdict(ScheduleRecord)
        self._by_uid: dict[str, PodRecord] = {}

    def all_pods(self) -> Iterator[PodRecord]:
        return iter(self._by_uid.values())

    def pods_of(self, job: str) -> Iterator[PodRecord]:
        return (pod for pods in self.pods[job].values() for pod in pods)

    def note_pod(self, change: str, pod: Json) -> PodRecord:
        metadata = pod["metadata"]
        version = int(metadata["resourceVersion"])
        if change == "ADDED":
            job, rank = job_and_rank(pod)
            earlier = self.pods[job][rank]
            earlier.append(PodRecord(pod, version, len(earlier)))
            self._by_uid[metadata["uid"]] = earlier[-1]
        noted = self._by_uid[metadata["uid"]]
        noted.latest, noted.gone = pod, change == "DELETED"
        if noted.gone or pod["status"]["phase"] in ("Succeeded", "Failed"):
            noted.ended = noted.ended or version
        return noted

    def note_job(self, change: str, job: Json) -> None:
        metadata, status = job["metadata"], job.get("status", {})
        name, version = metadata["name"], int(metadata["resourceVersion"])
        self.statuses[name] = status
        if change == "ADDED":
            self.creations[name].append(version)
        if change == "DELETED" or "deletionTimestamp" in metadata:
            self.deleted.setdefault(name, version)
        if run := run_of(job):
            schedule, tick = run
            self.schedules[schedule].jobs.setdefault(tick, set()).add(name)
        if final_condition(status):
            self.ended.setdefault(name, version)
        if name in self.ended:
            self.verdicts[name].add((final_condition(status), status.get("reason", "")))

    def note_schedule(self, _: str, schedule: Json) -> None:
        noted, status = self.schedules[schedule["metadata"]["name"]], schedule.get("status", {})
        tracking = status.get("tracking", {})
        runs = tracking.get("runs", [])
        # A time before the first tick is the soak's own backdating.
        if (last := status.get("lastScheduleTime")) and _tick(last) >= noted.first_tick:
            noted.started.add(_tick(last))
        if "skipped" in tracking:
            noted.skipped.add(_tick(tracking["skipped"]))
        if "passedOver" in tracking:
            noted.missed_until = _tick(tracking["passedOver"])
        noted.cancelled |= {_tick(run["time"]) for run in runs if run.get("cancelled")}
        noted.active_runs = len(runs)
        noted.suspended = schedule["spec"]["suspend"] and "nextScheduleTime" not in status


def run_of(found: Json) -> tuple[str, int] | None:
    """Return the schedule and the tick that a job or a pod belongs to, if it belongs to one."""
    marks = found["metadata"].get("labels", {})
    if labels.RUN not in marks:
        return None
    return marks[labels.SCHEDULED_JOB], int(marks[labels.RUN].rpartition("-")[2])


def _tick(timestamp: str) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp()) // 60


def job_and_rank(pod: Json) -> tuple[str, Rank]:
    marks = pod["metadata"]["labels"]
    rank = marks[labels.REPLICA_TYPE], int(marks.get(labels.REPLICA_INDEX, 0))
    return marks[labels.JOB_NAME], rank


def final_condition(status: Json) -> str:
    true = [each["type"] for each in status.get("conditions", []) if each["status"] == "True"]
    return " and ".join(each for each in true if each in ("Succeeded", "Failed"))


async def current_version(client: Client, resource: Resource) -> str:
    pages = [page async for page in client.pages(resource, NAMESPACE)]
    return pages[-1].metadata.resource_version


async def follow(
    client: Client, resource: Resource, since: str, note: Callable[[str, Json], None]
) -> None:
    """Pass every change to `note`. An expired watch ends the soak, as it leaves a gap."""
    while True:
        async with aclosing(client.watch(resource, NAMESPACE, since=since, seconds=600)) as events:
            async for event in events:
                found = msgspec.json.decode(event.object)
                since = found["metadata"]["resourceVersion"]
                if event.type != "BOOKMARK":
                    note(event.type, found)
