"""Waiting for other jobs. Each result is copied into the status, where it outlives its job."""

from muster.api import labels
from muster.api.dependencies import Dependency, DependencyStatus, status_of
from muster.model.graph import in_words
from muster.model.kueue_gates import NEEDS_GATE, gates
from muster.plan.actions import AnnotateJob
from muster.plan.draft import Draft
from muster.plan.messages import clip, some_of
from muster.plan.state import transitions
from muster.plan.state.phase import has_begun


def judge(draft: Draft) -> None:
    if draft.job.policy.run_after and not has_begun(draft.status):
        _judge(draft)
    if not draft.finished and not draft.waiting:
        _open_gate(draft)


def _judge(draft: Draft) -> None:
    job = draft.job
    if labels.KUEUE_QUEUE in job.metadata.labels and not _is_gated(draft):
        transitions.finish(draft, "Failed", "InvalidSpec", NEEDS_GATE, warning=True)
        return
    if draft.observed.cycle:
        message = clip(f"runAfter makes a cycle: {in_words(draft.observed.cycle)}")
        transitions.finish(draft, "Failed", "DependencyCycle", message, warning=True)
        return

    news = {each: _latest(draft, each) for each in job.policy.run_after}
    observed = {each: found for each, found in news.items() if isinstance(found, DependencyStatus)}
    recorded = (observed.get(each) or status_of(each, draft.status.dependencies) for each in news)
    draft.status.dependencies = list(dict.fromkeys(filter(None, recorded)))
    pending = [each for each in news if each not in observed or not observed[each].result]

    if broken := [
        observed[each] for each in observed if observed[each].failed and each.when == "Succeeded"
    ]:
        _fail(draft, broken[0])
    elif needless := [observed[each] for each in observed if _makes_needless(each, observed[each])]:
        fate = "was skipped" if needless[0].result == "Skipped" else "succeeded"
        transitions.finish(draft, "Succeeded", "Skipped", f"not needed: {needless[0]} {fate}")
    elif pending:
        names = some_of([str(observed.get(each, each)) for each in pending])
        troubles = dict.fromkeys(why for each in pending if isinstance(why := news[each], str))
        draft.waiting = "; ".join([f"waiting for {names}", *filter(None, list(troubles)[:3])])
    else:
        origins = (each.origin or str(each) for each in observed.values() if each.failed)
        draft.status.failure_origin = next(origins, "")
        draft.tracking.dependencies_met = True
        draft.record_event(
            "DependenciesMet", clip(f"{some_of(list(map(str, observed.values())))} ended")
        )


def _latest(draft: Draft, dependency: Dependency) -> DependencyStatus | str:
    """The job, or else why it cannot be seen."""
    recorded = status_of(dependency, draft.status.dependencies)
    if recorded and recorded.result:
        return recorded
    return draft.observed.upstream.get(dependency, "")


def _makes_needless(dependency: Dependency, found: DependencyStatus) -> bool:
    if dependency.when == "Failed":
        return found.result in ("Succeeded", "Skipped")
    return dependency.when == "Succeeded" and found.result == "Skipped"


def _fail(draft: Draft, cause: DependencyStatus) -> None:
    draft.status.failure_origin = cause.origin or str(cause)
    fate = "failed" if cause.result == "Failed" else "was deleted before it was seen to finish"
    message = f"{cause} {fate}" + (f"; it began with {cause.origin}" if cause.origin else "")
    draft.record_event("DependencyFailed", message, warning=True)
    transitions.finish(draft, "Failed", "DependencyFailed", message)


def _is_gated(draft: Draft) -> bool:
    return labels.RUN_AFTER_GATE in gates(draft.job.metadata.annotations)


def _open_gate(draft: Draft) -> None:
    if _is_gated(draft):
        others = [g for g in gates(draft.job.metadata.annotations) if g != labels.RUN_AFTER_GATE]
        draft.actions.append(AnnotateJob({labels.KUEUE_GATES: ",".join(others) or None}))
