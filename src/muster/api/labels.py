"""The labels, annotations and finalizer on what a job owns."""

from collections.abc import Mapping

OPERATOR_NAME = "training.kubeflow.org/operator-name"
JOB_NAME = "training.kubeflow.org/job-name"
JOB_ROLE = "training.kubeflow.org/job-role"
REPLICA_TYPE = "training.kubeflow.org/replica-type"
REPLICA_INDEX = "training.kubeflow.org/replica-index"

VELERO_RESTORE = "velero.io/restore-name"
"""Velero puts this label on every object that it restores."""

# These two labels are on the jobs that a schedule creates, and on their pods.
SCHEDULED_JOB = "muster.dev/scheduled-job"
RUN = "muster.dev/run"

RESTART = "muster.dev/restart"
"""An annotation on a job. Each new value restarts its replicas, without using up `backoffLimit`."""
NEW_PODS = "pods:"
"""If that value begins with this, a supervised job gets new pods too."""

STACKS = "muster.dev/stacks"
"""An annotation on a job that asks for its stacks. The operator saves them, and removes it."""

TRIGGER = "muster.dev/trigger"
"""An annotation on a ScheduledJob. Each new value asks for one run."""

FINALIZER = "muster.dev/tracking"
"""This finalizer keeps a pod until its result is in its job's status.

It likewise keeps a scheduled job until its schedule has recorded the result.
"""

# Annotations that say which of a replica's pods this is. Each is left out when it is 0.
ATTEMPT = "muster.dev/attempt"
INCARNATION = "muster.dev/incarnation"
STREAK = "muster.dev/failure-streak"

SUPERVISED = "muster.dev/supervised"
"""An annotation on a pod that has a supervisor. It is a digest of the spec that the pod is from."""

_OLD_KEYS = {
    JOB_NAME: ("tf_job_name", "tf-job-name", "job-name"),
    JOB_ROLE: ("tf_job_role", "tf-job-role", "job-role"),
    REPLICA_TYPE: ("tf-replica-type", "replica-type"),
    REPLICA_INDEX: ("tf-replica-index", "replica-index"),
}


def as_selector(labels: Mapping[str, str]) -> str:
    """The label selector that matches an object which has all of these labels."""
    return ",".join(f"{key}={value}" for key, value in labels.items())


def legacy(labels: dict[str, str]) -> dict[str, str]:
    """The same labels under the keys that Kubeflow used before release 1.6."""
    renamed = {old: value for key, value in labels.items() for old in _OLD_KEYS.get(key, ())}
    return {"group_name": "kubeflow.org", "group-name": "kubeflow.org", **renamed}
