"""The pieces of work, who does each, and the targets for the results."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from bench.speed import neighbours, progress, sharing, supervision, work
from bench.speed.work import Figures, Trial


@dataclass(frozen=True)
class Work:
    do: Callable[[Trial, int], Awaitable[Figures]]
    size: int
    """The number of jobs, replicas, pods or completions, which is passed to `do`."""
    small_size: int
    contenders: tuple[str, ...] = ("muster",)
    is_long: bool = False
    is_portable: bool = True
    """False if the work uses fields or kinds that only Muster has, so that peers skip it."""
    needs_node: bool = False


WORK = {
    "shared": Work(
        partial(work.many, serviceScope="Group"), 200, 10, ("mimic", "muster"), is_portable=False
    ),
    "many": Work(work.many, 200, 10, ("muster", "floor", "mimic", "job")),
    "tenfold": Work(work.many, 2000, 20, ("muster", "job"), is_long=True),
    "tensorflow": Work(partial(work.wide, kind="TFJob"), 1000, 100, ("muster", "floor")),
    "pytorch": Work(partial(work.wide, kind="PyTorchJob"), 1000, 20, ("muster", "floor")),
    "restart": Work(work.group_restart, 256, 16, ("muster", "floor"), is_portable=False),
    "other-pods": Work(work.among_other_pods, 10_000, 50, is_long=True),
    "finished": Work(work.among_finished, 10_000, 50, is_long=True),
    "batch": Work(work.batch, 10_000, 100, ("muster", "job"), is_long=True, is_portable=False),
    "oversized": Work(neighbours.oversized, 100_000, 100, is_long=True, is_portable=False),
    "hung-logs": Work(neighbours.hung_logs, 100, 1, is_long=True, is_portable=False),
    "crowded": Work(neighbours.crowded, 2000, 20, is_long=True, is_portable=False),
    "yielding": Work(sharing.yielding, 20, 2, is_long=True, is_portable=False, needs_node=True),
    "in-place": Work(supervision.in_place, 1000, 10, ("muster", "floor"), is_portable=False),
    "in-place-wide": Work(supervision.in_place, 5000, 50, is_long=True, is_portable=False),
    "supervisor": Work(supervision.one_supervisor, 200, 1, is_long=True, is_portable=False),
    "progress": Work(progress.many_reporting, 1000, 5, is_long=True, is_portable=False),
}


@dataclass(frozen=True)
class Row:
    title: str
    figure: str
    """A figure of the operator that is being judged, written as `work: name`."""
    against: str
    """The figure to divide by, as `work: name[: contender]`. It is empty for an absolute target."""
    most: float | None
    """The target, as an upper limit. It is None for a row that only explains another."""


ROWS = [
    Row(
        "200 TFJobs of 5 workers: time, to the floor's",
        "many: seconds",
        "many: seconds: floor",
        1.5,
    ),
    Row(
        "... with serviceScope Group, to that same floor",
        "shared: seconds",
        "many: seconds: floor",
        1,
    ),
    Row(
        "... the mimic, to the floor",
        "many: seconds: mimic",
        "many: seconds: floor",
        None,
    ),
    Row(
        "... the same with serviceScope Group",
        "shared: seconds: mimic",
        "many: seconds: floor",
        None,
    ),
    Row("... CPU, to the Job controller's", "many: cpu", "many: cpu: job", 2),
    Row("... peak memory, to the Job controller's", "many: memory", "many: memory: job", 0.8),
    Row("... writes a job", "many: writes", "", 14),
    Row("2,000 such jobs: CPU, to that for 200", "tenfold: cpu", "many: cpu", 12),
    Row("... peak memory, to the Job controller's", "tenfold: memory", "tenfold: memory: job", 1),
    Row(
        "A TFJob of 1,000: time, to the floor's",
        "tensorflow: seconds",
        "tensorflow: seconds: floor",
        1.6,
    ),
    Row(
        "... a one-pod job behind it, to that time", "tensorflow: small", "tensorflow: seconds", 0.1
    ),
    Row(
        "A PyTorchJob of 1,000: time, to the floor's",
        "pytorch: seconds",
        "pytorch: seconds: floor",
        1.6,
    ),
    Row("... a one-pod job behind it, to that time", "pytorch: small", "pytorch: seconds", 0.1),
    Row(
        "Memory among 10,000 pods of others, to none",
        "other-pods: memory",
        "other-pods: memory alone",
        1.1,
    ),
    Row(
        "A new job beside 10,000 finished, to none",
        "finished: seconds",
        "finished: seconds alone",
        1.5,
    ),
    Row("... calls for the finished ones", "finished: calls", "", 0),
    Row(
        "A group restart of 256: time, to the floor's",
        "restart: seconds",
        "restart: seconds: floor",
        2,
    ),
    Row(
        "10,000 completions: time, to the Job controller's",
        "batch: seconds",
        "batch: seconds: job",
        1.25,
    ),
    Row(
        "20 jobs of 100,000 over quota: CPU, to jobs of 1,000",
        "oversized: cpu",
        "oversized: cpu alone",
        2,
    ),
    Row(
        "... a one-pod job behind them, to the same",
        "oversized: small",
        "oversized: small alone",
        2,
    ),
    Row(
        "... the lease's longest wait for renewal, to its period",
        "oversized: renewal",
        "oversized: renewal period",
        2,
    ),
    Row(
        "Memory with 512 replicas of 513 KiB over quota, to before",
        "oversized: memory",
        "oversized: memory alone",
        1.25,
    ),
    Row(
        "A new job beside 100 whose logs hang, to before",
        "hung-logs: small",
        "hung-logs: small alone",
        1.5,
    ),
    Row(
        "20 TTL deletions among 2,000 jobs: server CPU, to none",
        "crowded: deletions",
        "crowded: deletions alone",
        1.5,
    ),
    Row(
        "300 schedules' runs among 2,000 jobs: server CPU, to none",
        "crowded: ticks",
        "crowded: ticks alone",
        1.5,
    ),
    Row(
        "20 jobs of over half the cluster: time, to one by one",
        "yielding: seconds",
        "yielding: seconds alone",
        1.3,
    ),
    Row("... pods created for each job of three", "yielding: pods", "", None),
    Row(
        "A restart in place of 1,000: time, to the floor's",
        "in-place: seconds",
        "in-place: seconds: floor",
        0.2,
    ),
    Row("... API writes, without events", "in-place: writes", "", 5),
    Row("... events", "in-place: events", "", None),
    Row(
        "A restart in place of 5,000: time, to that for 1,000",
        "in-place-wide: seconds",
        "in-place: seconds",
        6,
    ),
    Row("The operator with 5,000 idle supervisors: cores", "in-place-wide: cores", "", 0.1),
    Row("... memory for each", "in-place-wide: memory each", "", 30),
    Row("One supervisor: peak memory", "supervisor: memory", "", 25),
    Row("... share of a core while idle", "supervisor: percent", "", 0.5),
    Row(
        "A command that prints 200 MB: time, to unsupervised",
        "supervisor: seconds",
        "supervisor: seconds alone",
        1.2,
    ),
    Row("1,000 jobs that report each second: status writes a second", "progress: writes", "", 10),
    Row("... time until each has been written", "progress: seconds", "", None),
    Row("... the operator's cores", "progress: cores", "", None),
]
