"""The values of `status.reason` that Muster chooses.

A job whose pod cannot start has the pod's own reason instead, such as `ImagePullBackOff`, so the
stored field is a plain string.
"""

from enum import StrEnum


class Reason(StrEnum):
    # An unfinished job that is making progress
    STARTING = "Starting"
    RUNNING = "Running"
    RESTARTING = "Restarting"

    # An unfinished job that is waiting
    SUSPENDED = "Suspended"
    FAILED_CREATE = "FailedCreate"
    NODE_NOT_READY = "NodeNotReady"
    QUEUED = "Queued"
    WAITING_FOR_CAPACITY = "WaitingForCapacity"
    WAITING_FOR_DEPENDENCY = "WaitingForDependency"
    WAITING_FOR_EVENTS = "WaitingForEvents"
    WAITING_FOR_GANG = "WaitingForGang"
    WAITING_FOR_QUOTA = "WaitingForQuota"
    WAITING_FOR_SIDECAR = "WaitingForSidecar"
    WAITING_FOR_TURN = "WaitingForTurn"

    # A job that has run waits for its spec to be corrected. Any other job fails.
    INVALID_SPEC = "InvalidSpec"

    # A job that has succeeded
    COMPLETED = "Completed"
    SKIPPED = "Skipped"

    # A job that has failed
    BACKOFF_LIMIT_EXCEEDED = "BackoffLimitExceeded"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    DEPENDENCY_CYCLE = "DependencyCycle"
    DEPENDENCY_FAILED = "DependencyFailed"
    FAILURE_RULE = "FailureRule"
    REPLICA_FAILED = "ReplicaFailed"
    STARTUP_DEADLINE_EXCEEDED = "StartupDeadlineExceeded"

    # Only a ScheduledJob has these.
    WAITING = "Waiting"
    WAITING_FOR_PREVIOUS_RUN = "WaitingForPreviousRun"


CAUSED_BY_A_REPLICA = (Reason.REPLICA_FAILED, Reason.FAILURE_RULE, Reason.BACKOFF_LIMIT_EXCEEDED)
"""A job that has failed for one of these has its cause in `status.failures`."""

# When an unfinished job's reason changes, Muster records a Warning event, except for these.

NORMAL_WAITS = (
    Reason.QUEUED,
    Reason.WAITING_FOR_CAPACITY,
    Reason.WAITING_FOR_DEPENDENCY,
    Reason.WAITING_FOR_GANG,
    Reason.WAITING_FOR_SIDECAR,
    Reason.WAITING_FOR_TURN,
    "SchedulingGated",
)
"""These get a Normal event."""

WITHOUT_EVENT = (
    Reason.STARTING,
    Reason.RUNNING,
    Reason.RESTARTING,
    Reason.SUSPENDED,
    Reason.FAILED_CREATE,
)
"""These are the usual course of things, or have an event of their own."""
