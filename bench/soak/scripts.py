"""Random jobs with a script for how each pod ends, so that the outcome is known beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from random import Random

from muster.api.fields import Json
from muster.kinds.registry import KINDS

Rank = tuple[str, int]
"""A rank is a role in lower case and an index."""


class Ending(Enum):
    SUCCEED = auto()
    CRASH = auto()
    EVICT = auto()
    SAVE_AND_EXIT = auto()
    """The pod saves its work and exits 0, once a peer has been evicted."""
    KEEP_RUNNING = auto()
    """The pod runs until it is told to end."""


@dataclass(frozen=True)
class Script:
    category: str
    manifest: Json
    endings: dict[Rank, list[Ending]]
    """How each run of a rank's command ends, in order. There must be exactly this many."""
    outcome: dict[str, object]
    """The job's final condition, and fields that its status must end with."""
    lockstep: bool = False
    """If true, a pod ends only once its peers run, so that no race decides the outcome."""
    after: list[str] = field(default_factory=list)

    @property
    def is_supervised(self) -> bool:
        return bool(self.manifest.get("spec", {}).get("runPolicy", {}).get("supervise"))

    def pods_due(self, rank: Rank) -> int:
        """A supervised rank keeps its pod, unless that is evicted."""
        endings = self.endings.get(rank, [])
        return 1 + endings.count(Ending.EVICT) if self.is_supervised and endings else len(endings)

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])


# Each of these jobs succeeds when its first role does.
_ROLES = {
    "TFJob": {"Chief": 1, "PS": 1, "Worker": 2},
    "PyTorchJob": {"Master": 1, "Worker": 2},
    "XGBoostJob": {"Master": 1, "Worker": 1},
    "JAXJob": {"Worker": 3},
    "PaddleJob": {"Worker": 2},
    "MPIJob": {"Launcher": 1, "Worker": 2},
    "MXJob": {"Scheduler": 1, "Worker": 2},
}
_FAULTS = [Ending.CRASH, Ending.CRASH, Ending.EVICT]
_SHARE_THAT_FAILS = 0.2


def scripts(count: int, random: Random) -> Iterator[Script]:
    """Yield `count` scripts, in the order in which to submit their jobs."""
    made = 0
    while made < count:
        name, fits_a_chain = f"job-{made}", count - made >= 4
        if fits_a_chain and random.random() < 0.1:
            batch = chain(name, random)
        else:
            batch = [any_job(name, random)]
        made += len(batch)
        yield from batch


def any_job(name: str, random: Random) -> Script:
    if random.random() < 0.3:
        return _batch(name, random)
    group = random.random() < 0.6
    return _training(name, random, group, supervised=group and random.random() < 0.5)


def _training(name: str, random: Random, group: bool, supervised: bool) -> Script:
    kind = KINDS[random.choice(list(_ROLES))]
    roles, must_fail = _ROLES[kind.name], random.random() < _SHARE_THAT_FAILS
    lead = next(iter(roles)).lower()
    ranks = [(role.lower(), index) for role, count in roles.items() for index in range(count)]
    faults = random.choices(_FAULTS, k=random.randint(0, 2))
    crashes = faults.count(Ending.CRASH)
    if must_fail and not crashes:
        faults.clear()  # A backoffLimit of 0 does not retry an eviction either.

    endings: dict[Rank, list[Ending]] = {rank: [] for rank in ranks}
    victim = random.choice(ranks)
    # Evictions come first, so that all ranks have had as many pods when one strikes.
    for fault in sorted(faults, key=lambda each: each is not Ending.EVICT):
        # A supervised peer's own exit would race its order to stop, and decide if its pod is kept.
        followed = fault is Ending.EVICT and "PS" not in roles and not supervised
        for rank in ranks if group or followed else [victim]:
            of_peers = Ending.SAVE_AND_EXIT if followed else Ending.KEEP_RUNNING
            endings[rank].append(fault if rank == victim else of_peers)
    for rank in ranks:
        if must_fail:
            endings[rank].append(Ending.CRASH if rank == victim else Ending.KEEP_RUNNING)
        else:
            endings[rank].append(Ending.SUCCEED if rank[0] == lead else Ending.KEEP_RUNNING)

    role = {"restartPolicy": "ExitCode", "template": _template(kind.container)}
    policy = {
        "restartScope": "Group" if group else "Replica",
        "backoffLimit": crashes if must_fail else max(crashes, 1),
        "cleanPodPolicy": random.choice(["Running", "All"]),
    }
    policy |= {"supervise": True} if supervised else {}
    spec = {kind.roles_field: {each: role | {"replicas": n} for each, n in roles.items()}}
    spec |= {"jobMode": "MXTrain"} if kind.name == "MXJob" else {}
    manifest = _manifest(kind.name, name, spec | {"runPolicy": policy})
    outcome = _verdict(must_fail) | {"retries": crashes, "disruptions": len(faults) - crashes}
    category = "supervised" if supervised else "group" if group else "training"
    return Script(category, manifest, endings, outcome, lockstep=True)


def _batch(name: str, random: Random) -> Script:
    must_fail = random.random() < _SHARE_THAT_FAILS
    completions = 1 if must_fail else random.randint(1, 6)
    endings: dict[Rank, list[Ending]] = {("worker", index): [] for index in range(completions)}
    faults = random.choices(_FAULTS, k=random.randint(0, 2))
    for fault in faults:
        random.choice(list(endings.values())).append(fault)
    for each in endings.values():
        each.append(Ending.CRASH if must_fail else Ending.SUCCEED)

    spec = {
        "completionMode": random.choice(["Indexed", "NonIndexed"]),
        "completions": completions,
        "parallelism": random.randint(1, 3),
        "backoffLimit": len(faults),  # A failure that was counted twice would fail the job.
        "podReplacementPolicy": "Failed",  # By default, as in a Job, an index may have two pods.
        "template": _template("work", restartPolicy="Never"),
        "runPolicy": {},
    }
    counts = {"succeeded": 0 if must_fail else completions, "failed": len(faults) + must_fail}
    outcome = _verdict(must_fail) | counts | {"retries": len(faults), "disruptions": 0}
    return Script("batch", _manifest("BatchJob", name, spec), endings, outcome)


def chain(name: str, random: Random) -> list[Script]:
    """Return three steps and a handler for a failure in any of them, in a random order."""
    steps = [replace(any_job(f"{name}-a", random), category="chain")]
    for letter, when in [("b", "Succeeded"), ("c", "Succeeded"), ("handler", "Failed")]:
        steps.append(_following(steps[-1], when, any_job(f"{name}-{letter}", random)))
    random.shuffle(steps)
    return steps


def _following(earlier: Script, when: str, script: Script) -> Script:
    script.manifest["spec"]["runPolicy"]["runAfter"] = [{"name": earlier.name, "when": when}]
    script = replace(script, category="chain", after=[earlier.name])
    if earlier.outcome["condition"] == when:
        return script
    condition, reason = (
        ("Succeeded", "Skipped") if when == "Failed" else ("Failed", "DependencyFailed")
    )
    return replace(
        script, endings={}, outcome={"condition": condition, "reason": reason, "retries": 0}
    )


def _verdict(must_fail: bool) -> dict[str, object]:
    if must_fail:
        return {"condition": "Failed", "reason": "BackoffLimitExceeded"}
    return {"condition": "Succeeded", "reason": "Completed"}


def _template(container: str, **spec: str) -> Json:
    return {
        "spec": {"containers": [{"name": container, "image": "none", "command": ["none"]}], **spec}
    }


def _manifest(kind: str, name: str, spec: Json) -> Json:
    head = {"apiVersion": KINDS[kind].api_version, "kind": kind}
    return head | {"metadata": {"name": name}, "spec": spec}
