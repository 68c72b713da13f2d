"""Just before a queued job's pods are created, its Workload is read from the API server.

The cached one could be from before an eviction, and then the pods would have no quota.
"""

from muster.plan.draft import Draft
from muster.plan.gates import queue
from muster.plan.gates.gate import Wait
from muster.plan.kueue import explanation, pod_sets
from muster.plan.kueue_answers import Question


def check(draft: Draft) -> Wait | None:
    if not draft.is_queued or all(kind != "Pod" for kind, _ in draft.missing):
        return None
    answers, by_muster = draft.observed.kueue, draft.tracking.queued_by == "Muster"
    if error := answers.ask(Question.FLAVORS if by_muster else Question.WORKLOAD):
        return queue.asking_again(draft, error)
    if not (draft.workload and pod_sets.is_admitted(draft)):
        return queue.waiting(draft, explanation.why_not_admitted(draft))
    if by_muster and (absent := draft.workload.flavors - answers.flavors.keys()):
        return queue.asking_again(draft, f"there is no ResourceFlavor {min(absent)}")
    return None
