"""BatchJob: a batch/v1 Job, as a pool of replicas with one for each completion."""

from collections.abc import Iterator
from functools import partial

from muster.api.fields import Json
from muster.api.indexes import Indexes
from muster.api.pods import Pod
from muster.api.status import Failure
from muster.kinds.batch import checks, conversion, summary
from muster.kinds.batch.spec import POD_FAILURE_RULES, ROLE, BatchStatus, PodFailureRule, Spec
from muster.model.failure_rules import Action, FailureMatcher
from muster.model.goal import Goal, Need
from muster.model.job import Job
from muster.model.kind import Kind, Role
from muster.model.pool import Pool
from muster.model.replica import Replica
from muster.model.runtime import JobCounting, Runtime
from muster.model.variables import Env, Fallback
from muster.model.versions import Versions

DEFAULT_BACKOFF_LIMIT = 6
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"

_ACTIONS: dict[str, Action] = {
    "FailJob": "Fail",
    "FailIndex": "FailReplica",
    "Ignore": "Ignore",
    "Count": "Retry",
}


def pool(job: Job[Spec]) -> Pool | None:
    spec = job.spec
    if job.restarts_together:
        return None
    return Pool(spec.at_once, spec.backoff_limit_per_index, spec.max_failed_indexes)


def succeeds(job: Job[Spec]) -> Goal:
    if job.spec.is_work_queue:
        return Goal((job.need(ROLE, 1),), drains=True)
    needs = [job.need(ROLE)]
    for rule in job.spec.success_rules:
        among = checks.named_indexes(rule) or Indexes.below(job.size)
        needs.append(Need(ROLE, rule.succeeded_count or len(among), among))
    return Goal(tuple(needs), any_will_do=True)


def failure_matchers(job: Job[Spec]) -> Iterator[FailureMatcher]:
    for position, rule in enumerate(job.spec.failure_rules):
        source = f"{POD_FAILURE_RULES}[{position}]"
        yield FailureMatcher(source, partial(_matches, rule), _ACTIONS[rule.action])


def _matches(rule: PodFailureRule, failure: Failure, pod: Pod) -> bool:
    if codes := rule.on_exit_codes:
        return any(
            (end.exit_code in codes.values) == (codes.operator == "In")
            for container in pod.all_containers
            if (end := container.state.terminated) and end.exit_code
            if codes.container_name in ("", container.name)
        )
    held = {(each.type, each.status) for each in pod.status.conditions}
    if failure.reason == "NodeLost":
        held.add(("DisruptionTarget", "True"))  # Kubernetes would have added this in time.
    return any((each.type, each.status) in held for each in rule.on_pod_conditions)


def replaces_early(job: Job[Spec]) -> bool:
    default = "Failed" if job.spec.pod_failure_policy else "TerminatingOrFailed"
    return (job.spec.pod_replacement_policy or default) == "TerminatingOrFailed"


def environment(job: Job[Spec], replica: Replica) -> Env:
    return {"JOB_COMPLETION_INDEX": Fallback(replica.index)} if job.spec.indexed else {}


def customize_pod(job: Job[Spec], replica: Replica, pod_spec: Json) -> None:
    if job.spec.indexed:
        pod_spec["hostname"] = replica.name


def pod_metadata(job: Job[Spec], replica: Replica, charges: int) -> Json:
    """The labels and annotations of a Job's pods, which users' Services and scripts rely on."""
    index = {COMPLETION_INDEX: str(replica.index)} if job.spec.indexed else {}
    limited = job.spec.backoff_limit_per_index is not None
    return {
        "labels": dict.fromkeys(conversion.NAME_LABELS, job.name) | index,
        "annotations": index | ({INDEX_FAILURES: str(charges)} if limited else {}),
    }


def backoff_limit(job: Job[Spec]) -> int | None:
    return DEFAULT_BACKOFF_LIMIT if job.spec.backoff_limit_per_index is None else None


BATCH = Kind(
    name="BatchJob",
    api_version="muster.dev/v1",
    versions=Versions(replaces=conversion.JOB),
    framework="batch",
    spec=Spec,
    status=BatchStatus,
    roles=[Role(ROLE, named=False)],
    leads=[ROLE],
    container="",
    container_required=False,
    port=None,
    rules=checks.rules,
    runtime=Runtime[Job[Spec]](
        addressable=lambda job: job.spec.indexed,
        backoff_limit=backoff_limit,
        job_counting=JobCounting(replaces_early, summary.summarise),
        extra_events=["Running"],
        environment=environment,
        environment_in="init too",
        succeeds=succeeds,
        pool=pool,
        failure_matchers=failure_matchers,
        pod_metadata=pod_metadata,
        customize_pod=customize_pod,
        check=checks.check,
    ),
)
