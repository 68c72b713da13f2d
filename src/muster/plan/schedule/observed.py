"""The input to a schedule's `plan`: what the operator knows about its jobs and their pods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from muster.api import labels
from muster.api.dependencies import Result, title
from muster.api.objects import Metadata
from muster.api.pods import Pod
from muster.api.policy import RunPolicy
from muster.plan.observed import CreateError
from muster.plan.stranded_pods import UnreadyNodes


@dataclass(frozen=True)
class RunJob:
    """A job that this schedule, or an earlier schedule of the same name, has created."""

    kind: str
    metadata: Metadata
    result: Result
    origin: str = ""
    """If this job failed because of a dependency, the job in which the failure began."""

    @property
    def run(self) -> str:
        return self.metadata.labels.get(labels.RUN, "")

    @property
    def has_finalizer(self) -> bool:
        return labels.FINALIZER in self.metadata.finalizers

    def __str__(self) -> str:
        return title(self.kind, self.metadata.name)


@dataclass(frozen=True)
class Observed:
    jobs: Sequence[RunJob] = ()
    awaited: Collection[str] = ()
    """The UIDs of the jobs whose result another job still needs to copy."""
    kinds: Collection[str] = ()
    """The kinds of job that this operator can create and watch."""
    pods: Sequence[Pod] = ()
    """The live pods of the schedule's runs. They are listed for a plan with `needs_every_pod`."""
    dry_run_error: CreateError | None = None
    """The API server's refusal of a dry run, for a spec that has not been validated yet."""
    create_error: CreateError | None = None
    unready_nodes: UnreadyNodes = field(default_factory=dict)
    default_policy: RunPolicy | None = None
    """The operator's default run policy, which the schedule's jobs get too."""
    has_kueue: bool = False
    """True if the cluster has Kueue. It is looked up for a plan that creates a job which waits."""
