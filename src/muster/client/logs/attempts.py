"""What chosen replicas printed in one attempt, as far as that has been kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from muster.api.supervision import attempt_marker
from muster.client.errors import NotFoundError
from muster.client.jobs.lookup import pods_of
from muster.client.logs import snapshot
from muster.client.logs.sources import Line, ReplicaFilter, lines_of, source_of
from muster.kube.client import Client
from muster.model.job import Job
from muster.model.replica import short_name
from muster.plan.messages import some_of
from muster.plan.state.members import Member, identify
from muster.plan.state.supervised_pods import SupervisedPods

# A command's last line may lack its newline, so the supervisor's line can follow other text.
_MARKER = re.compile(attempt_marker(0).decode().strip().replace("0", "([0-9]{1,9})") + "$")


async def of_attempt(
    client: Client, job: Job[Any], attempt: int, choice: ReplicaFilter
) -> list[Line]:
    """Read the pods that ran this attempt and are still there, and the log that was saved of it."""
    is_chosen = choice.replicas_of(job)
    members = await _pods_that_ran(client, job, attempt)
    lines: list[Line] = []
    chosen = [each for each in members if is_chosen(each.role, each.index)]
    is_last = job.restarts_together and job.status.ending and attempt == job.status.tracking.attempt
    if chosen or is_last:
        with snapshot.merged_logs() as merged:
            await snapshot.download(client, job, choice, None, merged)
            lines = _cut(job, lines_of(merged), chosen, attempt, bool(is_last))

    failure = snapshot.failures_with_logs(job).get(attempt)
    saved = short_name(failure.role, failure.index) if failure else ""
    if failure and is_chosen(failure.role, failure.index):
        own = (each.text for each in lines if each.source == saved)
        if next(own, snapshot.UNREADABLE).startswith(snapshot.UNREADABLE):
            others = [each for each in lines if each.source != saved]
            return [*others, *await snapshot.saved(client, job, attempt)]
    if lines or any(each.attempt == attempt == _latest_attempt(job, each) for each in chosen):
        return lines
    if chosen:
        names = some_of([each.name for each in chosen])
        raise NotFoundError(
            f"the log of {names} has nothing of attempt {attempt}: "
            "the command printed nothing, or the node has rotated the log since"
        )
    kept = list(dict.fromkeys(filter(None, [saved, *(each.name for each in members)])))
    missing = f"{job.name} has kept no log of {choice} for attempt {attempt}"
    if kept:
        raise NotFoundError(f"{missing}; of that attempt it has only {some_of(kept)}")
    raise NotFoundError(missing + snapshot.which_are_saved(job))


def last_of_each(lines: list[Line], count: int) -> list[Line]:
    """Keep only so many of each source's last lines."""
    left, kept = Counter(each.source for each in lines), []
    for line in lines:
        if left[line.source] <= count:
            kept.append(line)
        left[line.source] -= 1
    return kept


async def _pods_that_ran(client: Client, job: Job[Any], attempt: int) -> list[Member]:
    """Outside Group scope an attempt is one replica's failure, in which no other pod has a part."""
    pods = await pods_of(client, job) if job.restarts_together else []
    members = filter(None, (identify(job, pod) for pod in pods if pod.started))
    ran = (each for each in members if each.attempt <= attempt <= _latest_attempt(job, each))
    return sorted(ran, key=lambda each: (each.role, each.index))


def _latest_attempt(job: Job[Any], member: Member) -> int:
    """A pod that a restart in place has kept is still stamped with its first attempt."""
    tracking = job.status.tracking
    pods = SupervisedPods(tracking.attempt, tracking.in_place, shows_exits=False)
    return pods.show(member, None).attempt


def _cut(
    job: Job[Any], lines: Iterable[Line], chosen: list[Member], attempt: int, with_deleted: bool
) -> list[Line]:
    """Keep the main containers' lines of one attempt. The supervisor marks where each begins."""
    members = {source_of(job.name, each.pod, each.main_container): each for each in chosen}
    kept: list[tuple[int, Line]] = []
    # A log may have been rotated, so only its first marker shows which attempt it begins in.
    heads = defaultdict[str, list[tuple[int, Line]]](list)
    current: dict[str, int] = {}
    for position, line in enumerate(lines):
        source = line.source
        if not (member := members.get(source)):
            if with_deleted and "/" not in source:  # The operator saved it, and cut it down.
                kept.append((position, line))
            continue
        marker = _MARKER.search(line.text) if member.is_supervised else None
        text = line.text[: marker.start()] if marker else line.text
        if (text or not marker) and current.get(source, attempt) == attempt:
            (kept if source in current else heads[source]).append((position, Line(source, text)))
        if marker:
            current[source], head = int(marker[1]), heads.pop(source, [])
            kept += head if current[source] == attempt + 1 else []
    for source, head in heads.items():
        is_notice = head[0][1].text.startswith(snapshot.UNREADABLE)
        kept += head if is_notice or attempt == _latest_started(job, members[source]) else []
    return [line for _, line in sorted(kept)]


def _latest_started(job: Job[Any], member: Member) -> int:
    latest, in_place = _latest_attempt(job, member), job.status.tracking.in_place
    has_started = in_place is not None and in_place.confirmed
    return latest if has_started else max(latest - 1, member.attempt)
