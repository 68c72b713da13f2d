"""A BatchJob's status in the words of a batch/v1 Job, which people's scripts read."""

from msgspec import structs

from muster.api.reasons import Reason
from muster.kinds.batch.spec import POD_FAILURE_RULES, BatchStatus, Spec
from muster.model.job import Job
from muster.model.pool import PodCounts

LONGEST_INDEXES = 32 * 1024


def summarise(job: Job[Spec], status: BatchStatus, pods: PodCounts) -> None:
    status.active, status.ready = pods.active, pods.ready
    status.terminating = pods.terminating
    if job.status.ending:
        return
    status.succeeded = len(pods.succeeded)
    status.failed += pods.newly_failed
    if job.spec.indexed:
        status.completed_indexes = pods.succeeded.as_ranges(LONGEST_INDEXES)
    if job.spec.backoff_limit_per_index is not None:
        status.failed_indexes = pods.failed.as_ranges(LONGEST_INDEXES)

    final = status.conditions[-1]
    if status.ending == "Succeeded":
        reason = "SuccessPolicy" if job.spec.success_policy else "CompletionsReached"
        reason = reason if status.reason == Reason.COMPLETED else status.reason
        status.conditions.insert(-1, structs.replace(final, type="Complete", reason=reason))
    elif status.ending == "Failed":
        final.reason = _reason(job.spec, status, pods)


def _reason(spec: Spec, status: BatchStatus, pods: PodCounts) -> str:
    rule = pods.fatal_failure.rule if pods.fatal_failure else ""
    if status.reason == Reason.FAILURE_RULE and rule.startswith(POD_FAILURE_RULES):
        return "PodFailurePolicy"
    if status.reason != Reason.REPLICA_FAILED:
        return status.reason
    most = spec.max_failed_indexes
    too_many = most is not None and len(pods.failed) > most
    return "MaxFailedIndexesExceeded" if too_many else "FailedIndexes"
