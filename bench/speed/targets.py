"""What is run, by whom, and what is asked of the figures."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from bench.speed import work
from bench.speed.work import Figures, Turn


@dataclass(frozen=True)
class Work:
    do: Callable[[Turn], Awaitable[Figures]]
    contenders: tuple[str, ...] = ("muster",)
    is_long: bool = False
    suits_a_peer: bool = True


WORK = {
    "shared": Work(
        partial(work.many, count=200, serviceScope="Group"),
        ("mimic", "muster"),
        suits_a_peer=False,
    ),
    "many": Work(partial(work.many, count=200), ("muster", "floor", "mimic", "job")),
    "tenfold": Work(partial(work.many, count=2000), ("muster", "job"), is_long=True),
    "tensorflow": Work(partial(work.wide, kind="TFJob", replicas=1000), ("muster", "floor")),
    "pytorch": Work(partial(work.wide, kind="PyTorchJob", replicas=1000), ("muster", "floor")),
    "restart": Work(partial(work.group_restart, replicas=256), ("muster", "floor"), False, False),
    "strangers": Work(partial(work.among_strangers, pods=10_000), is_long=True),
    "finished": Work(partial(work.among_finished, count=10_000), is_long=True),
    "batch": Work(
        partial(work.batch, completions=10_000, parallelism=500), ("muster", "job"), True, False
    ),
}


@dataclass(frozen=True)
class Row:
    title: str
    figure: str
    """`work: name`, of the operator that is being judged."""
    against: str
    """The same, or `work: name: contender`. Empty if the target is a plain number."""
    most: float | None
    """None for a row that only explains another."""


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
        "strangers: memory",
        "strangers: memory alone",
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
]
