"""A job adopts orphaned pods and Services before it creates any, so that it duplicates none."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.objects import ownership


def check(draft: Draft) -> Wait | None:
    adoptions = ownership.adoptions(draft)
    return Wait(Reason.STARTING, actions=adoptions) if adoptions else None
