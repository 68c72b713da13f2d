"""What a job keeps of its failures: a short list in its status, and logs that outlive the pod."""

from collections.abc import Sequence

from muster.api.status import Failure
from muster.plan.actions import Delete, RemoveFinalizer, SaveLog
from muster.plan.draft import Draft
from muster.plan.messages import describe
from muster.plan.objects.metadata import owned
from muster.plan.state.members import Member

LATEST_FAILURES = 4
LATEST_LOGS = 2


def remember(draft: Draft, named: Member, failures: Sequence[Failure]) -> None:
    """Note failures that came together. The first is `named`'s, and the one whose log is kept."""
    cause, status = failures[0], draft.status
    before = [each for each in status.failures if each != cause]  # It may be there as a crash.
    _mark_for_saving(draft, named, cause)
    listed = [*before, *failures[:LATEST_FAILURES]]
    _keep(draft, listed)
    for failure in failures:
        _tell(draft, failure)


def correct(draft: Draft, named: Member, blamed: Failure, cause: Failure) -> None:
    """Another failure has turned out to be the cause of the one that we noted."""
    _mark_for_saving(draft, named, cause)
    _keep(draft, [*(each for each in draft.status.failures if each != blamed), cause])
    _tell(draft, cause)


def remember_crashes(draft: Draft, crashes: Sequence[Failure]) -> None:
    """A pod shows its last crash at every pass, so only those later than any noted are new."""
    noted = draft.status.failures
    new = [crash for crash in crashes if all(crash.time > each.time for each in noted)]
    _keep(draft, [*noted, *new[:LATEST_FAILURES]])


def _keep(draft: Draft, failures: list[Failure]) -> None:
    kept = failures[:1] + failures[1:][-LATEST_FAILURES:]
    with_logs = [failure for failure in kept if failure.saved_log]
    for failure in with_logs[1:-LATEST_LOGS]:
        failure.saved_log = ""
    draft.status.failures = kept


def _tell(draft: Draft, failure: Failure) -> None:
    message = describe(failure, draft.job)
    if failure.reason in ("NodeLost", "Stalled"):
        draft.record_event(failure.reason, message, warning=True)
    elif failure.reason == "Disrupted":
        draft.record_extra_event("Evicted", message, warning=True)


def _mark_for_saving(draft: Draft, member: Member, failure: Failure) -> None:
    has_log = failure.reason != "NodeLost" and (failure.started or failure.container)
    if has_log and draft.job.settings.capture_logs:
        failure.saved_log = _place(draft, member)


def _place(draft: Draft, member: Member) -> str:
    config_map = f"{draft.job.name}-{draft.job.kind.name.lower()}-logs"
    return f"{config_map}/{member.pod.metadata.name}.{member.attempt}.{member.incarnation}.log"


def save_logs(draft: Draft) -> None:
    """Save the log of each named pod that this plan lets go of."""
    failures = {each.saved_log: each for each in draft.status.failures if each.saved_log}
    leaving = {
        each.target.uid for each in draft.actions if isinstance(each, Delete | RemoveFinalizer)
    }
    keys = frozenset(place.partition("/")[2] for place in failures)
    for member in draft.members if failures else ():
        pod, place = member.pod, _place(draft, member)
        if place in failures and pod.tracked and pod.metadata.uid in leaving:
            name, _, key = place.partition("/")
            container = failures[place].container or member.main_container
            state = pod.container(container)
            previous = bool(state and state.state.running and failures[place].exit_code)
            body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
            config_map = owned(draft.job, body)
            draft.actions.append(
                SaveLog(pod.metadata.name, container, previous, config_map, key, keys)
            )
