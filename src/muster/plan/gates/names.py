"""If someone else's object has a name that the job needs, the job waits, and never touches it."""

from datetime import timedelta

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait

# No watch reports the deletion of an object that is not the job's.
LOOK_AGAIN = timedelta(seconds=2)


def check(draft: Draft) -> Wait | None:
    observed, job = draft.observed, draft.job
    pods = {pod.metadata.name: pod for pod in observed.pods}
    for kind, name in draft.missing:
        pod = pods.get(name) or observed.finalized.get(name) if kind == "Pod" else None
        if holder := observed.objects.get((kind, name)) or pod:
            owner = holder.metadata.controller
            whose = f"belongs to {owner.kind} {owner.name}" if owner else "is not this job's"
            if owner and (owner.kind, owner.name) == (job.kind.name, job.name):
                whose = "belongs to an earlier job of this name"
            message = f"waiting for the name {name}: a {kind} that has it {whose}"
            until = draft.now + LOOK_AGAIN
            return Wait(Reason.FAILED_CREATE, message, until, event="ErrResourceExists")
    return None
