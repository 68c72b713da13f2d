"""What the end of a pod means: as in a training job, or as in a batch/v1 Job."""

from typing import Any

from muster.api.pods import Pod
from muster.api.status import Failure
from muster.model.job import Job


def is_free_disruption(job: Job[Any], failure: Failure) -> bool:
    """A training job is not charged for a disruption. A Job is, as for any other failure."""
    return failure.disruption and not job.runtime.job_counting


def forgives_crashes(job: Job[Any]) -> bool:
    """A training job is not charged for a crash that a reboot or an absent peer has caused."""
    return not job.runtime.job_counting


def every_container_must_succeed(job: Job[Any]) -> bool:
    """In a training job only the main container does the work, and the others are sidecars."""
    return bool(job.runtime.job_counting) and job.policy.sidecar_grace_seconds is None


def replaces_terminating_pods(job: Job[Any]) -> bool:
    """This is a Job's `podReplacementPolicy: TerminatingOrFailed`."""
    counting = job.runtime.job_counting
    return counting is not None and counting.replaces_early(job)


def success_outweighs_disruption(job: Job[Any], pod: Pod) -> bool:
    """A Job ignores a disruption that came after the pod had succeeded."""
    return bool(job.runtime.job_counting) and pod.status.phase == "Succeeded"


def waits_for_disrupted_pod(job: Job[Any], pod: Pod) -> bool:
    """Under `podReplacementPolicy: Failed`, a Job counts a pod only once it has ended."""
    ended = not pod.alive
    return bool(job.runtime.job_counting) and not ended and not replaces_terminating_pods(job)


def running_pods_succeed_with_job(job: Job[Any]) -> bool:
    """Parameter servers never exit, so a training job counts them as succeeded when it succeeds.

    A Job stops the pods that its `successPolicy` leaves running, and does not count them.
    """
    return not job.runtime.job_counting
