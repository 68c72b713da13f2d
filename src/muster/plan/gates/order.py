"""Every gate, stage by stage. If several are closed, the status gives the first one's reason."""

from muster.plan.draft import Draft
from muster.plan.gates import (
    admission,
    adoption,
    concurrency,
    create_errors,
    gang,
    invalid_spec,
    missing_objects,
    names,
    old_pods,
    queue,
    quota,
    retry_delay,
    role_order,
    run_after,
    stopping,
    suspension,
)
from muster.plan.gates.capacity import yielding
from muster.plan.gates.gate import Gate, Stage, Wait

GATES: list[tuple[Stage, Gate]] = [
    (Stage.ANY_CHANGE, run_after.check),
    (Stage.ANY_CHANGE, concurrency.check),
    (Stage.ANY_CHANGE, queue.check_suspended_by_kueue),
    (Stage.ANY_CHANGE, suspension.check),
    (Stage.ANY_CHANGE, invalid_spec.check),
    (Stage.ANY_CHANGE, stopping.check),
    (Stage.ANY_CHANGE, queue.check),
    (Stage.EXTRA_OBJECTS, adoption.check),
    (Stage.SERVICES, yielding.check),
    (Stage.SERVICES, missing_objects.check),
    (Stage.SERVICES, gang.check),
    (Stage.PODS, old_pods.check),
    (Stage.PODS, retry_delay.check),
    (Stage.PODS, role_order.check),
    (Stage.CREATE_CALLS, names.check),
    (Stage.CREATE_CALLS, create_errors.check),
    (Stage.CREATE_CALLS, quota.check),
    (Stage.CREATE_CALLS, admission.check),
]


def waits_at(draft: Draft, stage: Stage) -> list[Wait]:
    """Ask a stage's gates in order, until one of them holds back the whole stage."""
    waits = []
    for gate_stage, check in GATES:
        if gate_stage is stage and (wait := check(draft)):
            waits.append(wait)
            if wait.holds(draft.now):
                break
    return waits
