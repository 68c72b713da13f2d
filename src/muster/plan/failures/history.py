"""`status.failures`: the job's first failure and its latest few, and which logs to save."""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures.blame import TOGETHER
from muster.plan.messages import describe, in_brief
from muster.plan.state.members import Member

LATEST_FAILURES = 4
LATEST_LOGS = 2

_FROM_THE_LOG = dict.fromkeys(
    ["error", "error_kind", "error_time", "rank", "alike", "traceback", "rule"]
)


def record(draft: Draft, blamed: Member, failures: Sequence[Failure]) -> None:
    """Record failures that came together. The first is `blamed`'s, and only its log is saved."""
    cause = failures[0]
    # The same failure may be in the list already, as a crash that the kubelet was to retry.
    before = _without(draft, *failures[:LATEST_FAILURES])
    _ask_for_log(draft, blamed, cause)
    _keep(draft, [*before, *failures[:LATEST_FAILURES]], cause)
    for failure in failures:
        _record_event(draft, failure)


def replace_cause(draft: Draft, blamed: Member, effect: Failure, cause: Failure) -> None:
    """A failure that we recorded has turned out to be the effect of another."""
    _ask_for_log(draft, blamed, cause)
    _keep(draft, [*_without(draft, effect), cause], cause)
    _record_event(draft, cause)


def update_cause(draft: Draft, cause: Failure) -> None:
    """More has become known about the latest failure."""
    _keep(draft, [*_without(draft, cause), cause], cause)


def record_crashes(draft: Draft, crashes: Sequence[Failure]) -> list[Failure]:
    """Record those that are new, and return them. The likeliest cause must come first."""
    if new := [crash for crash in crashes if is_new(draft, crash)]:
        _keep(draft, [*draft.status.failures, *new[:LATEST_FAILURES]], new[0])
    return new


def is_new(draft: Draft, crash: Failure) -> bool:
    """A pod shows its last crash at every reconcile, so only one with a later time is new."""
    return all(crash.time > each.time for each in draft.status.failures)


def log_location(draft: Draft, member: Member) -> str:
    """The ConfigMap and key under which this pod's log is saved, as `CONFIGMAP/KEY`."""
    config_map = f"{draft.job.name}-{draft.job.kind.name.lower()}-logs"
    return f"{config_map}/{member.pod.metadata.name}.{member.attempt}.{member.incarnation}.log"


def _without(draft: Draft, *failures: Failure) -> list[Failure]:
    """The recorded failures, less those that are only another description of one of these."""
    left_out = [replace(each, **_FROM_THE_LOG) for each in failures]
    return [f for f in draft.status.failures if replace(f, **_FROM_THE_LOG) not in left_out]


def _follows(failure: Failure, recorded: Failure) -> bool:
    """If replicas restart one by one, those that only lost a peer are recorded after that peer."""
    is_near = failure.attempt == recorded.attempt and failure.time - recorded.time <= TOGETHER
    return failure.error_kind == "LostPeer" and is_near and failure.pod != recorded.pod


def _keep(draft: Draft, failures: list[Failure], cause: Failure) -> None:
    kept = failures[:1] + failures[1:][-LATEST_FAILURES:]
    with_logs = [failure for failure in kept if failure.saved_log]
    for failure in with_logs[1:-LATEST_LOGS]:
        failure.saved_log = ""
    if not any(_follows(cause, each) for each in draft.status.failures):
        draft.status.last_failure = in_brief(cause)
    draft.status.failures = kept
    draft.tracking.restart_cause = ""  # The status names the latest failure instead.


def _record_event(draft: Draft, failure: Failure) -> None:
    message = describe(failure, draft.job)
    if failure.reason in ("NodeLost", "Stalled"):
        draft.record_event(failure.reason, message, warning=True)
    elif failure.reason == "Disrupted":
        draft.record_extra_event("Evicted", message, warning=True)


def _ask_for_log(draft: Draft, member: Member, failure: Failure) -> None:
    has_log = failure.reason != "NodeLost" and (failure.started or failure.container)
    if has_log and draft.job.settings.capture_logs:
        failure.saved_log = log_location(draft, member)
