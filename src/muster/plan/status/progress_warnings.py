"""Warning that a replica's loss has diverged, or that its supervisor gave `progressPattern` up.

A warning is stored, so that it outlasts its pod and is there when the job succeeds. It ends when
its replica reports from a later run of the command.
"""

from muster.api.progress import ProgressWarning
from muster.api.progress_sample import Sample
from muster.plan.draft import Draft
from muster.plan.messages import describe_divergence
from muster.plan.state.members import Member
from muster.plan.state.progress_samples import samples_of

_PROBLEMS = {
    "TooSlow": "it took too long to match a line",
    "Invalid": "its image's Python cannot compile it",
}


def record(draft: Draft) -> None:
    if not draft.job.policy.supervise:
        return
    samples = list(samples_of(draft.observed, draft.current_members()))
    runs = {member.name: sample.run_name for member, sample in samples}
    stored = draft.tracking.progress_warnings.items()
    warnings = {reason: w for reason, w in stored if runs.get(w.replica, w.run) == w.run}
    for member, sample in samples:
        for reason, message in _warnings(member, sample).items():
            if reason not in warnings:
                warnings[reason] = ProgressWarning(member.name, sample.run_name, message)
                draft.record_event(reason, message, warning=True)
    draft.tracking.progress_warnings = warnings


def _warnings(member: Member, sample: Sample) -> dict[str, str]:
    found = {}
    if sample.divergence:
        found["Diverged"] = describe_divergence(member.name, sample.divergence)
    if sample.problem:
        why = _PROBLEMS[sample.problem]
        found["ProgressPatternGivenUp"] = f"{member.name} gave progressPattern up, because {why}"
    return found


def explain(draft: Draft) -> list[str]:
    return [each.message for each in draft.tracking.progress_warnings.values()]
