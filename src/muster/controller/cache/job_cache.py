"""What the operator keeps in memory about one job."""

from collections.abc import Collection
from dataclasses import dataclass, field

from muster.api.objects import Object
from muster.api.pods import Pod
from muster.api.stacks import Stacks
from muster.api.supervision import Order, Report, ReportedLog
from muster.controller.cache.progress_cache import ProgressCache
from muster.plan.log_questions import LogAnswer, LogQuestion
from muster.plan.observed import CreateError, LogActivity, Ref


@dataclass
class JobCache:
    """Losing this, as a restart of the operator does, costs only a few requests."""

    objects: dict[Ref, Object] = field(default_factory=dict)
    """The pods, Services and other objects that name the job in their owner or their labels."""
    finalized: dict[str, Pod] = field(default_factory=dict)
    """Pods that remain only for their logs. They are kept apart so that a reconcile skips them."""
    unverified: set[Ref] = field(default_factory=set)
    """Names that the watches may be wrong about. Each reconcile reads them from the API server."""
    at_deletion: dict[str, Pod] = field(default_factory=dict)
    """Each terminating pod as it was when its deletion began, by UID."""
    reports: dict[str, Report] = field(default_factory=dict)
    """The latest report of each pod's supervisor, by the pod's UID."""
    reported_logs: dict[str, tuple[int, ReportedLog]] = field(default_factory=dict)
    """The end of the log that came with such a report, and its attempt."""
    orders: dict[str, Order] = field(default_factory=dict)
    unconfirmed: set[str] = field(default_factory=set)
    """The pods whose supervisors have not yet reported that they have carried their orders out."""
    progress: ProgressCache = field(default_factory=ProgressCache)
    create_error: CreateError | None = None
    log_activity: LogActivity | None = None
    stacks: Stacks | None = None
    log_answers: dict[LogQuestion, LogAnswer] = field(default_factory=dict)

    def __contains__(self, ref: Ref) -> bool:
        return ref in self.objects or (ref[0] == "Pod" and ref[1] in self.finalized)

    def add(self, kind: str, found: Object) -> None:
        if isinstance(found, Pod) and found.finalized:
            self.finalized[found.metadata.name] = found
        else:
            self.objects[kind, found.metadata.name] = found

    def forget_pod(self, uid: str) -> None:
        for by_uid in (self.at_deletion, self.reports, self.reported_logs, self.orders):
            by_uid.pop(uid, None)
        self.progress.samples.pop(uid, None)

    def keep_log_answers(self, questions: Collection[LogQuestion]) -> None:
        self.log_answers = {q: answer for q, answer in self.log_answers.items() if q in questions}

    def pop(self, ref: Ref) -> Object | None:
        finalized = self.finalized.pop(ref[1], None) if ref[0] == "Pod" else None
        return self.objects.pop(ref, finalized)
