"""A set's table of cases, and the job for one run of a case."""

import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.jobs import batch_job, manifest, role

POLICIES = ("never", "group", "supervised")
LEADERS = {"PyTorchJob": "Master", "XGBoostJob": "Master", "TFJob": "Chief"}
GRACE_SECONDS = 5


@dataclass(frozen=True)
class Case:
    folder: Path
    name: str
    kind: str
    command: str
    pods: int = 2
    processes: int = 1
    culprits: list[int] | None = None
    error: str | None = None
    signal: str | None = None
    exit: int | None = None
    alike: bool = False

    @property
    def replicas(self) -> list[tuple[str, int]]:
        """The role and index of each pod, in the order of their ranks."""
        if self.kind == "BatchJob":
            return [("Worker", 0)]
        leaders = [(LEADERS[self.kind], 0)] if self.kind in LEADERS else []
        return leaders + [("Worker", index) for index in range(self.pods - len(leaders))]

    @property
    def ranks(self) -> list[int]:
        return self.culprits or list(reversed(range(len(self.replicas) * self.processes)))


@dataclass(frozen=True)
class Run:
    case: Case
    number: int
    policy: str
    culprit: int

    @property
    def name(self) -> str:
        return f"{self.case.name}-{self.number}"

    def manifest(self) -> dict:
        case, restarts = self.case, self.policy != "never"
        variables = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}
        variables |= {"CULPRIT": str(self.culprit), "OMP_NUM_THREADS": "1"}
        pod = role(
            restart="OnFailure" if restarts else "Never",
            command=["sh", "-c", f'[ "$MUSTER_ATTEMPT" = 1 ] && exit; exec {case.command}'],
            workingDir=str(case.folder),
            env=[{"name": name, "value": value} for name, value in variables.items()],
            pod={"terminationGracePeriodSeconds": GRACE_SECONDS},
        )
        policy = {"restartScope": "Group", "supervise": self.policy == "supervised"}
        policy, limit = policy if restarts else {}, {"backoffLimit": int(restarts)}
        if case.kind == "BatchJob":
            indexed = {"completionMode": "Indexed", "completions": 1}
            return batch_job(self.name, worker=pod, runPolicy=policy, **indexed, **limit)
        roles = {name: pod | {"replicas": index + 1} for name, index in case.replicas}
        spec = {"nprocPerNode": str(case.processes)} if case.kind == "PyTorchJob" else {}
        return manifest(case.kind, self.name, spec=spec, **roles, **policy, **limit)


def load(folder: Path) -> list[Case]:
    cases = [Case(folder, **row) for row in yaml.safe_load((folder / "cases.yaml").read_text())]
    for case in cases:
        if (case.error, case.signal, case.exit) == (None, None, None):
            raise SystemExit(f"{case.name} needs one of `error`, `signal` and `exit`")
    return cases
