"""`runAfter`: waiting for other jobs.

Each dependency's result is copied into this job's status, where it outlives the dependency.
"""

from muster.api.dependencies import Dependency, DependencyStatus, status_of
from muster.api.reasons import Reason
from muster.model.graph import in_words
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.messages import clip, some_of

Latest = dict[Dependency, DependencyStatus | str]
"""For each dependency, its status, or else why it cannot be seen, if that is known."""


def check(draft: Draft) -> Wait | None:
    if not draft.awaits_dependencies:
        return None
    pending = _pending(_latest(draft))
    names = [str(each if isinstance(found, str) else found) for each, found in pending.items()]
    errors = list(dict.fromkeys(why for why in pending.values() if isinstance(why, str)))
    message = "; ".join([f"waiting for {some_of(names)}", *filter(None, errors[:3])])
    return Wait(Reason.WAITING_FOR_DEPENDENCY, message, is_chosen=True)


def record_dependencies(draft: Draft) -> None:
    if not draft.awaits_dependencies:
        return
    if draft.observed.cycle:
        message = clip(f"runAfter makes a cycle: {in_words(draft.observed.cycle)}")
        draft.state.fail(Reason.DEPENDENCY_CYCLE, message, warning=True)
        return

    latest = _latest(draft)
    known = {each: found for each, found in latest.items() if isinstance(found, DependencyStatus)}
    recorded = (known.get(each) or status_of(each, draft.status.dependencies) for each in latest)
    draft.status.dependencies = list(dict.fromkeys(filter(None, recorded)))

    if failed := [known[each] for each in known if known[each].failed and each.when == "Succeeded"]:
        _fail(draft, failed[0])
    elif skipping := [known[each] for each in known if _skips_job(each, known[each])]:
        fate = "was skipped" if skipping[0].result == "Skipped" else "succeeded"
        draft.state.succeed(Reason.SKIPPED, f"not needed: {skipping[0]} {fate}")
    elif not _pending(latest):
        origins = (each.origin or str(each) for each in known.values() if each.failed)
        draft.status.failure_origin = next(origins, "")
        draft.tracking.dependencies_met = True
        names = some_of(list(map(str, known.values())))
        draft.record_event("DependenciesMet", clip(f"{names} ended"))


def _latest(draft: Draft) -> Latest:
    latest: Latest = {}
    for each in draft.job.policy.run_after:
        recorded = status_of(each, draft.job.status.dependencies)
        observed = draft.observed.dependencies.get(each, "")
        latest[each] = recorded if recorded and recorded.result else observed
    return latest


def _pending(latest: Latest) -> Latest:
    return {
        each: found for each, found in latest.items() if isinstance(found, str) or not found.result
    }


def _skips_job(dependency: Dependency, found: DependencyStatus) -> bool:
    if dependency.when == "Failed":
        return found.result in ("Succeeded", "Skipped")
    return dependency.when == "Succeeded" and found.result == "Skipped"


def _fail(draft: Draft, cause: DependencyStatus) -> None:
    draft.status.failure_origin = cause.origin or str(cause)
    fate = "failed" if cause.result == "Failed" else "was deleted before it was seen to finish"
    message = f"{cause} {fate}" + (f"; it began with {cause.origin}" if cause.origin else "")
    draft.record_event("DependencyFailed", message, warning=True)
    draft.state.fail(Reason.DEPENDENCY_FAILED, message)
