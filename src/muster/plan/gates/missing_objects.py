"""Pods wait for the objects that they need, such as a ConfigMap that they mount or a PodGroup."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait


def check(draft: Draft) -> Wait | None:
    return Wait(Reason.STARTING) if draft.missing else None
