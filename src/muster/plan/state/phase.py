"""A job's phase. It is never stored: this module derives it from the status."""

from collections.abc import Container
from enum import StrEnum

from muster.api.status import Status


class Phase(StrEnum):
    PENDING = "Pending"
    """The job's leading replica has yet to run, or the job is waiting for quota or for nodes."""
    RUNNING = "Running"
    STOPPING = "Stopping"
    """A failure or a user has ended the attempt, and its pods or commands are being stopped."""
    RESTARTING = "Restarting"
    """Replicas are waiting for their new pods to start."""
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"

    @property
    def finished(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED)


# Each of these has a condition of the same name. If several are true, the first one decides.
_BY_CONDITION = (Phase.FAILED, Phase.SUCCEEDED, Phase.SUSPENDED, Phase.RESTARTING, Phase.RUNNING)

PUBLIC_PHASES = (*_BY_CONDITION, Phase.PENDING)
"""The phases that a job's conditions can show. To users, a `STOPPING` job is restarting."""


def phase_of(status: Status) -> Phase:
    phase = public_phase([each for each in _BY_CONDITION if status.holds(each)])
    has_ended_attempt = status.tracking.ended_by or status.tracking.stops_in_place
    if has_ended_attempt and not phase.finished and phase is not Phase.SUSPENDED:
        return Phase.STOPPING
    return phase


def public_phase(true_conditions: Container[str]) -> Phase:
    for phase in _BY_CONDITION:
        if phase in true_conditions:
            return phase
    return Phase.PENDING


def latest_condition(status: Status) -> str | None:
    """The state as `kubectl get` shows it, which can only read the last condition's type."""
    return status.conditions[-1].type if status.conditions else None


def has_begun(status: Status) -> bool:
    """True once the job is past its dependencies. No edit of `runAfter` can make it wait again."""
    return bool(status.tracking.dependencies_met or status.start_time or status.tracking.attempt)
