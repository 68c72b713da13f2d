"""Looking beyond the first exit for the cause of a failure.

A rank that raises an exception closes its connections, and may then take a while to exit. Its
peers lose it and exit first. So if all that have exited only report a lost peer, Muster reads the
logs of those that still run, and waits a little for one of them to show an error of its own.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.model.log_errors.lost_peers import is_broken_connection
from muster.model.log_errors.search import are_alike
from muster.plan.draft import Draft
from muster.plan.failures import logs, lost_nodes, outcomes, retries
from muster.plan.failures.blame import Weight, blame, weight
from muster.plan.failures.history import LATEST_FAILURES
from muster.plan.failures.outcomes import FailedPod
from muster.plan.messages import describe, some_of
from muster.plan.state.members import Member
from muster.plan.times import after

LOOKS_AT_PEERS = (0, 2, 5, 10)
"""How many seconds after the loss of a peer the other logs are read. The last ends the wait."""
SECONDS_BEFORE_FAILING = 2
"""The choice of a job's final cause cannot be corrected, so slower kubelets get this long."""
MOST_COMPARED = 64
"""How many running peers' logs are read only to see whether they have the same error."""
CLOCK_SKEW = timedelta(seconds=2)


def read_logs(draft: Draft, failed: Iterable[FailedPod]) -> None:
    """Make sure that these failures were described with what their logs say, if that matters."""
    job = draft.job
    readable = (
        each for each in failed if not lost_nodes.is_on_unready_node(draft, each.member.pod)
    )
    chosen = sorted(readable, key=lambda each: blame(job, each.failure))
    if job.pool and not any(rule.log_contains for rule in job.failure_matchers):
        chosen = chosen[:LATEST_FAILURES]
    logs.require(draft, (logs.about_exit(draft, each.member, each.failure) for each in chosen))


def settle(draft: Draft, failed: list[FailedPod]) -> list[FailedPod] | None:
    """Return the failures with their cause first, or None if it is too early to say.

    The likeliest cause among them must come first in `failed`. A replica that is still running is
    put before it only if all replicas are about to be stopped anyway.
    """
    first = failed[0].failure
    if draft.job.pool or first.error_kind in (None, "Signal") or not _is_dated(draft, failed[0]):
        return failed
    is_fatal = retries.first_fatal(draft, [each.failure for each in failed]) is not None
    peers = _running_peers(draft, failed)
    if is_fatal and peers and _waits(draft, first, SECONDS_BEFORE_FAILING):
        return None
    if weight(first) is not Weight.LOST_PEER:
        compared = raised_errors(
            draft, peers[:MOST_COMPARED] if is_fatal else [], first, first.time
        )
        others = [*failed[1:], *compared]
        if is_fatal and (suspects := _behind_broken_connection(first, others)):
            return with_culprit(suspects, [each for each in failed if each is not suspects[0]])
        count_alike(first, others)
        return failed

    looks = [after(first.time, seconds) for seconds in LOOKS_AT_PEERS]
    as_of = max((time for time in looks if time <= draft.now), default=first.time)
    if not (suspects := raised_errors(draft, peers, first, as_of)):
        if peers and any(_waits(draft, first, seconds) for seconds in LOOKS_AT_PEERS):
            return None
        first.detail = first.detail or _who_left(draft, first)
    elif is_fatal or draft.job.restarts_together:
        return with_culprit(suspects, failed)
    else:
        first.detail = retries.had_failed_first(suspects[0])
    return failed


def settle_at_once(draft: Draft, crashes: list[FailedPod]) -> list[FailedPod]:
    """Like `settle`, for crashes past `backoffLimit`. A wait would let the kubelet retry them."""
    first = crashes[0].failure
    if draft.job.pool or weight(first) is not Weight.LOST_PEER:
        count_alike(first, [] if draft.job.pool else crashes[1:])
        return crashes[:1]
    suspects = raised_errors(draft, _running_peers(draft, crashes[:1]), first, first.time)
    return with_culprit(suspects, crashes[:1])


def with_culprit(suspects: Sequence[FailedPod], failed: list[FailedPod]) -> list[FailedPod]:
    if suspects:
        count_alike(suspects[0].failure, suspects[1:])
    return [*suspects[:1], *failed]


def raised_errors(
    draft: Draft, peers: Sequence[Member], first: Failure, as_of: datetime | None
) -> list[FailedPod]:
    """The peers whose logs end with an error of their own, with the likeliest cause first."""
    questions = {member: logs.about_peer(draft, member, as_of) for member in peers}
    logs.require(draft, questions.values())
    found = []
    for member, question in questions.items():
        if (answer := logs.answer_for(draft, question)).error:
            failure = outcomes.failure(draft, member, "Error", first.time)
            failure.container = member.main_container
            outcomes.add_log(draft, member, failure, answer)
            found.append(FailedPod(member, failure))
    return sorted(found, key=lambda each: blame(draft.job, each.failure))


def count_alike(cause: Failure, others: Iterable[FailedPod]) -> None:
    if cause.error_kind in ("Exception", "LastLine") and cause.error:
        # A last line need not be an error, so it is alike only if the exit code is the same too.
        failures = (
            failure
            for each in others
            if (failure := each.failure).error_kind == cause.error_kind
            if cause.error_kind == "Exception" or failure.exit_code == cause.exit_code
        )
        cause.alike += sum(1 + f.alike for f in failures if are_alike(f.error, cause.error))


def _behind_broken_connection(first: Failure, others: Iterable[FailedPod]) -> list[FailedPod]:
    """A rank may close a socket of its own as it fails, and print its traceback only afterwards."""
    if weight(first) is not Weight.OWN_ERROR or not is_broken_connection(first.error):
        return []
    raised = (each for each in others if each.failure.error_kind == "Exception")
    return [each for each in raised if not is_broken_connection(each.failure.error)]


def _running_peers(draft: Draft, failed: Sequence[FailedPod]) -> list[Member]:
    ended = {each.member for each in failed}
    return [
        member
        for member in draft.current_members()
        if member.main and member.main.state.running and member not in ended
        if member.wanted and not draft.job.roles[member.role].idle
        if not lost_nodes.is_on_unready_node(draft, member.pod)
    ]


def _is_dated(draft: Draft, failed: FailedPod) -> bool:
    """An exit with no time is dated anew at each reconcile, so a wait from it would never end."""
    question = logs.about_exit(draft, failed.member, failed.failure)
    return question is not None and question.as_of is not None


def _waits(draft: Draft, first: Failure, seconds: int) -> bool:
    """Wait until this long after the failure, unless its node's clock is far ahead of ours."""
    due = after(first.time, seconds)
    if due <= draft.now or first.time > draft.now + CLOCK_SKEW:
        return False
    draft.wake_at(due)
    message = f"{describe(first, draft.job)}; looking for the cause among its peers"
    draft.unreadable = Reason.RUNNING, message
    return True


def _who_left(draft: Draft, first: Failure) -> str:
    """A rank that returns early, for example because it has less data, leaves no error."""
    earliest = after(first.time, -LOOKS_AT_PEERS[-1])
    names = [
        member.name
        for member in draft.members
        if member.main_succeeded and member.attempt == first.attempt
        if member.exit and (member.exit.finished_at or earliest) > earliest
    ]
    return f"{some_of(names)} had exited with code 0" if names else ""
