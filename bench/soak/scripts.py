"""Jobs whose every pod has its fate laid down, and so whose outcome is known beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from random import Random

from muster.api.fields import Json
from muster.kinds.registry import KINDS

Rank = tuple[str, int]
"""A role in lower case, and an index."""


class Fate(Enum):
    SUCCEED = auto()
    CRASH = auto()
    EVICT = auto()
    FOLLOW = auto()
    """It saves its work and exits 0, once a peer has been evicted."""
    LINGER = auto()
    """It runs until it is told to end."""


@dataclass(frozen=True)
class Script:
    story: str
    manifest: Json
    fates: dict[Rank, list[Fate]]
    """One for each pod that the rank is to have, in order."""
    outcome: dict[str, object]
    """The ending, and fields of the status."""
    lockstep: bool = False
    """A pod meets its fate only once its peers run, so that no race decides the outcome."""
    after: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])


# The first role's success is the job's.
_ROLES = {
    "TFJob": {"Chief": 1, "PS": 1, "Worker": 2},
    "PyTorchJob": {"Master": 1, "Worker": 2},
    "XGBoostJob": {"Master": 1, "Worker": 1},
    "JAXJob": {"Worker": 3},
    "PaddleJob": {"Worker": 2},
    "MPIJob": {"Launcher": 1, "Worker": 2},
    "MXJob": {"Scheduler": 1, "Worker": 2},
}
_MISHAPS = [Fate.CRASH, Fate.CRASH, Fate.EVICT]
_DOOMED = 0.2


def scripts(count: int, random: Random) -> Iterator[Script]:
    """In the order in which to submit them."""
    made = 0
    while made < count:
        name, fits_a_chain = f"job-{made}", count - made >= 4
        if fits_a_chain and random.random() < 0.1:
            batch = _chain(name, random)
        else:
            batch = [_any_job(name, random)]
        made += len(batch)
        yield from batch


def _any_job(name: str, random: Random) -> Script:
    if random.random() < 0.3:
        return _batch(name, random)
    return _training(name, random, group=random.random() < 0.5)


def _training(name: str, random: Random, group: bool) -> Script:
    kind = KINDS[random.choice(list(_ROLES))]
    roles, doomed = _ROLES[kind.name], random.random() < _DOOMED
    lead = next(iter(roles)).lower()
    ranks = [(role.lower(), index) for role, count in roles.items() for index in range(count)]
    mishaps = random.choices(_MISHAPS, k=random.randint(0, 2))
    crashes = mishaps.count(Fate.CRASH)
    if doomed and not crashes:
        mishaps.clear()  # A backoffLimit of 0 does not retry an eviction either.

    fates: dict[Rank, list[Fate]] = {rank: [] for rank in ranks}
    victim = random.choice(ranks)
    # Evictions come first, so that all ranks have had as many pods when one strikes.
    for mishap in sorted(mishaps, key=lambda each: each is not Fate.EVICT):
        followed = mishap is Fate.EVICT and "PS" not in roles
        for rank in ranks if group or followed else [victim]:
            of_peers = Fate.FOLLOW if followed else Fate.LINGER
            fates[rank].append(mishap if rank == victim else of_peers)
    for rank in ranks:
        if doomed:
            fates[rank].append(Fate.CRASH if rank == victim else Fate.LINGER)
        else:
            fates[rank].append(Fate.SUCCEED if rank[0] == lead else Fate.LINGER)

    role = {"restartPolicy": "ExitCode", "template": _template(kind.container)}
    policy = {
        "restartScope": "Group" if group else "Replica",
        "backoffLimit": crashes if doomed else max(crashes, 1),
        "cleanPodPolicy": random.choice(["Running", "All"]),
    }
    spec = {kind.roles_field: {each: role | {"replicas": n} for each, n in roles.items()}}
    spec |= {"jobMode": "MXTrain"} if kind.name == "MXJob" else {}
    manifest = _manifest(kind.name, name, spec | {"runPolicy": policy})
    outcome = _verdict(doomed) | {"retries": crashes, "disruptions": len(mishaps) - crashes}
    return Script("group" if group else "training", manifest, fates, outcome, lockstep=True)


def _batch(name: str, random: Random) -> Script:
    doomed = random.random() < _DOOMED
    completions = 1 if doomed else random.randint(1, 6)
    fates: dict[Rank, list[Fate]] = {("worker", index): [] for index in range(completions)}
    mishaps = random.choices(_MISHAPS, k=random.randint(0, 2))
    for mishap in mishaps:
        random.choice(list(fates.values())).append(mishap)
    for each in fates.values():
        each.append(Fate.CRASH if doomed else Fate.SUCCEED)

    spec = {
        "completionMode": random.choice(["Indexed", "NonIndexed"]),
        "completions": completions,
        "parallelism": random.randint(1, 3),
        "backoffLimit": len(mishaps),  # A failure that was counted twice would fail the job.
        "podReplacementPolicy": "Failed",  # By default, as in a Job, an index may have two pods.
        "template": _template("work", restartPolicy="Never"),
        "runPolicy": {},
    }
    counts = {"succeeded": 0 if doomed else completions, "failed": len(mishaps) + doomed}
    outcome = _verdict(doomed) | counts | {"retries": len(mishaps), "disruptions": 0}
    return Script("batch", _manifest("BatchJob", name, spec), fates, outcome)


def _chain(name: str, random: Random) -> list[Script]:
    """Three steps, and a handler for a failure in any of them."""
    steps = [replace(_any_job(f"{name}-a", random), story="chain")]
    for letter, when in [("b", "Succeeded"), ("c", "Succeeded"), ("handler", "Failed")]:
        steps.append(_following(steps[-1], when, _any_job(f"{name}-{letter}", random)))
    random.shuffle(steps)
    return steps


def _following(earlier: Script, when: str, script: Script) -> Script:
    script.manifest["spec"]["runPolicy"]["runAfter"] = [{"name": earlier.name, "when": when}]
    script = replace(script, story="chain", after=[earlier.name])
    if earlier.outcome["ending"] == when:
        return script
    ending, reason = (
        ("Succeeded", "Skipped") if when == "Failed" else ("Failed", "DependencyFailed")
    )
    return replace(script, fates={}, outcome={"ending": ending, "reason": reason, "retries": 0})


def _verdict(doomed: bool) -> dict[str, object]:
    if doomed:
        return {"ending": "Failed", "reason": "BackoffLimitExceeded"}
    return {"ending": "Succeeded", "reason": "Completed"}


def _template(container: str, **spec: str) -> Json:
    return {"spec": {"containers": [{"name": container, "image": "none"}], **spec}}


def _manifest(kind: str, name: str, spec: Json) -> Json:
    head = {"apiVersion": KINDS[kind].api_version, "kind": kind}
    return head | {"metadata": {"name": name}, "spec": spec}
