"""Asking what the ends of failed containers' logs say.

A failure is first described without its log. If the log matters, `require` ends the plan, and in
the next one `answer_for` has what was read.
"""

from collections.abc import Iterable
from datetime import datetime

from muster.api.log_collectors import collectors_in
from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.log_questions import LogAnswer, LogQuestion, UnreadLogsError
from muster.plan.state.members import Member

_NOTHING = LogAnswer()


def require(draft: Draft, questions: Iterable[LogQuestion | None]) -> None:
    """The reconciler's time is limited, so the logs that matter most should come first."""
    asked = list(filter(None, questions))
    if unread := tuple(each for each in asked if each not in draft.observed.log_answers):
        raise UnreadLogsError(unread)
    draft.used_logs.update(asked)


def answer_for(draft: Draft, question: LogQuestion | None) -> LogAnswer:
    return draft.observed.log_answers.get(question, _NOTHING) if question else _NOTHING


def about_exit(draft: Draft, member: Member, failure: Failure) -> LogQuestion | None:
    """None unless the failure is the exit of a program that has run."""
    status = member.pod.container(failure.container)
    if status is None or failure.exit_code is None:
        return None
    now, before = status.state.terminated, status.last_state.terminated
    previous = now is None or (before is not None and before.finished_at == failure.time)
    end = before if previous else now
    if end is None or end.could_not_start or end.is_unknown:
        return None
    return _question(draft, member, failure.container, end.finished_at)._replace(
        previous=previous, exit_code=failure.exit_code, termination_message=end.message
    )


def about_peer(draft: Draft, member: Member, as_of: datetime | None) -> LogQuestion:
    """Has this replica failed too, although it still runs or has only now been stopped?"""
    message = member.exit.message if member.exit else ""
    question = _question(draft, member, member.main_container, as_of)
    return question._replace(termination_message=message)


def _question(draft: Draft, member: Member, container: str, as_of: datetime | None) -> LogQuestion:
    pod, is_main = member.pod, container == member.main_container
    return LogQuestion(
        pod=pod.metadata.name,
        uid=pod.metadata.uid,
        container=container,
        collectors=collectors_in(pod) if is_main else (),
        attempt=member.attempt if is_main and member.is_supervised else None,
        previous=False,
        restarts=status.restart_count if (status := pod.container(container)) else 0,
        as_of=as_of,
        exit_code=None,
        termination_message="",
        texts=tuple(text for rule in draft.job.failure_matchers for text in rule.log_contains),
    )
