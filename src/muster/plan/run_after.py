"""Waiting for other jobs. Each result is copied into the status, where it outlives its job."""

from muster.api import labels
from muster.api.dependencies import Dependency, Sighting, sighting_of
from muster.api.status import Status
from muster.kinds.chains import in_words
from muster.kinds.gates import NEEDS_GATE, gates
from muster.plan import conditions
from muster.plan.actions import AnnotateJob
from muster.plan.draft import Draft
from muster.plan.wording import clip, some_of


def has_begun(status: Status) -> bool:
    """Then no edit of `runAfter` can make the job wait again."""
    return bool(status.tracking.dependencies_met or status.start_time or status.tracking.attempt)


def judge(draft: Draft) -> None:
    if draft.job.policy.run_after and not has_begun(draft.status):
        _judge(draft)
    if not draft.finished and not draft.waiting:
        _open_gate(draft)


def _judge(draft: Draft) -> None:
    job = draft.job
    if labels.KUEUE_QUEUE in job.metadata.labels and not _is_gated(draft):
        conditions.finish(draft, "Failed", "InvalidSpec", NEEDS_GATE, warning=True)
        return
    if draft.seen.cycle:
        message = clip(f"runAfter makes a cycle: {in_words(draft.seen.cycle)}")
        conditions.finish(draft, "Failed", "DependencyCycle", message, warning=True)
        return

    news = {each: _latest(draft, each) for each in job.policy.run_after}
    seen = {each: found for each, found in news.items() if isinstance(found, Sighting)}
    recorded = (seen.get(each) or sighting_of(each, draft.status.dependencies) for each in news)
    draft.status.dependencies = list(dict.fromkeys(filter(None, recorded)))
    pending = [each for each in news if each not in seen or not seen[each].result]

    if broken := [seen[each] for each in seen if seen[each].failed and each.when == "Succeeded"]:
        _fail(draft, broken[0])
    elif needless := [seen[each] for each in seen if _makes_needless(each, seen[each])]:
        fate = "was skipped" if needless[0].result == "Skipped" else "succeeded"
        conditions.finish(draft, "Succeeded", "Skipped", f"not needed: {needless[0]} {fate}")
    elif pending:
        names = some_of([str(seen.get(each, each)) for each in pending])
        troubles = dict.fromkeys(why for each in pending if isinstance(why := news[each], str))
        draft.waiting = "; ".join([f"waiting for {names}", *filter(None, list(troubles)[:3])])
    else:
        origins = (each.origin or str(each) for each in seen.values() if each.failed)
        draft.status.failure_origin = next(origins, "")
        draft.tracking.dependencies_met = True
        draft.tell("DependenciesMet", clip(f"{some_of(list(map(str, seen.values())))} ended"))


def _latest(draft: Draft, dependency: Dependency) -> Sighting | str:
    """The job, or else why it cannot be seen."""
    recorded = sighting_of(dependency, draft.status.dependencies)
    if recorded and recorded.result:
        return recorded
    return draft.seen.upstream.get(dependency, "")


def _makes_needless(dependency: Dependency, found: Sighting) -> bool:
    if dependency.when == "Failed":
        return found.result in ("Succeeded", "Skipped")
    return dependency.when == "Succeeded" and found.result == "Skipped"


def _fail(draft: Draft, cause: Sighting) -> None:
    draft.status.failure_origin = cause.origin or str(cause)
    fate = "failed" if cause.result == "Failed" else "was deleted before it was seen to finish"
    message = f"{cause} {fate}" + (f"; it began with {cause.origin}" if cause.origin else "")
    draft.tell("DependencyFailed", message, warning=True)
    conditions.finish(draft, "Failed", "DependencyFailed", message)


def _is_gated(draft: Draft) -> bool:
    return labels.RUN_AFTER_GATE in gates(draft.job.metadata.annotations)


def _open_gate(draft: Draft) -> None:
    if _is_gated(draft):
        others = [g for g in gates(draft.job.metadata.annotations) if g != labels.RUN_AFTER_GATE]
        draft.actions.append(AnnotateJob({labels.KUEUE_GATES: ",".join(others) or None}))
