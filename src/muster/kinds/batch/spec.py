"""The spec and status of a BatchJob, which have the fields of a batch/v1 Job."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from muster.api.fields import (
    MOST_REPLICAS,
    MOST_RULES,
    Count,
    Fields,
    Json,
    Size,
    Word,
    doc,
    kubernetes,
)
from muster.api.policy import RunPolicy
from muster.api.spec import ReplicaSpec, RunSpec
from muster.api.status import Status

POD_FAILURE_RULES = "podFailurePolicy.rules"
ROLE = "Worker"

_RANGE = "[0-9]{1,5}(-[0-9]{1,5})?"


class OnExitCodes(Fields):
    container_name: Annotated[Word, doc("Look only at this container. Default: at all.")] = ""
    operator: Annotated[
        Literal["In", "NotIn"], doc("Whether a code must be among the values.", required=True)
    ] = "In"
    values: Annotated[
        list[Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]],
        Meta(min_length=1, max_length=255),
        doc("Exit codes. A container that exited with 0 never matches.", required=True),
    ] = []


class OnPodCondition(Fields):
    type: Annotated[str, doc("Such as DisruptionTarget.", required=True)] = ""
    status: Annotated[Literal["True", "False", "Unknown"], doc("Default: True.")] = "True"


class PodFailureRule(Fields):
    action: Annotated[
        Literal["FailJob", "FailIndex", "Ignore", "Count"],
        doc(
            "FailJob ends the job, and FailIndex gives up on this index. "
            "Count charges a retry; Ignore retries for free.",
            required=True,
        ),
    ] = "Count"
    on_exit_codes: Annotated[OnExitCodes | None, doc("Matches by a container's exit code.")] = None
    on_pod_conditions: Annotated[
        list[OnPodCondition], Meta(max_length=20), doc("Matches a pod with any of these.")
    ] = []


class PodFailurePolicy(Fields):
    rules: Annotated[
        list[PodFailureRule],
        Meta(max_length=MOST_RULES),
        doc("The first that matches a failed pod decides.", required=True),
    ] = []


class SuccessPolicyRule(Fields):
    succeeded_indexes: Annotated[
        Annotated[str, Meta(max_length=64 * 1024, pattern=f"^{_RANGE}(,{_RANGE})*$")] | None,
        doc("The indexes that count, such as 0,2-3. Default: all."),
    ] = None
    succeeded_count: Annotated[
        Size | None, doc("How many of them must succeed. Default: all of succeededIndexes.")
    ] = None


class SuccessPolicy(Fields):
    rules: Annotated[
        list[SuccessPolicyRule],
        Meta(min_length=1, max_length=MOST_RULES),
        doc("The job succeeds as soon as any one of these holds.", required=True),
    ] = []


class Spec(RunSpec):
    template: Annotated[
        Json,
        kubernetes("PodTemplateSpec"),
        doc(
            "The pod. Its restartPolicy is Never, to retry in a new pod, or OnFailure, to retry in "
            "place. An edit reaches only pods that are created later.",
            required=True,
        ),
    ] = {}
    completions: Annotated[
        Size | None,
        doc(
            "How many pods must succeed. Unset beside a parallelism, the job is a work queue: once "
            "one pod succeeds no new one starts, and the job is done when all have ended."
        ),
    ] = None
    parallelism: Annotated[
        Size | None, doc("How many pods run at once. Default: 1. It can be changed at any time.")
    ] = None
    completion_mode: Annotated[
        Literal["NonIndexed", "Indexed"],
        doc(
            "Indexed gives each completion a JOB_COMPLETION_INDEX and the host name <job>-<index>."
        ),
    ] = "NonIndexed"
    backoff_limit_per_index: Annotated[
        Count | None,
        doc(
            "How many retries each index may use before it fails, while the rest go on. "
            "With this, backoffLimit defaults to no limit, and without it, to 6."
        ),
    ] = None
    max_failed_indexes: Annotated[
        Size | None, doc("Fail the job at once when more indexes than this have failed.")
    ] = None
    pod_failure_policy: Annotated[
        PodFailurePolicy | None,
        doc("What to do about a failed pod. It is asked before runPolicy.failureRules."),
    ] = None
    success_policy: Annotated[
        SuccessPolicy | None, doc("When an Indexed job may succeed before all its indexes have.")
    ] = None
    pod_replacement_policy: Annotated[
        Literal["TerminatingOrFailed", "Failed"] | None,
        doc(
            "Whether a pod is replaced as soon as it is Terminating, or only once it has Failed. "
            "Default: Failed with a podFailurePolicy, and otherwise TerminatingOrFailed."
        ),
    ] = None
    suspend: Annotated[
        bool, doc("While true, no pod runs. What has been completed stays completed.")
    ] = False
    # Without these three in the schema, the API server would drop them in silence.
    selector: Annotated[Json | None, kubernetes("LabelSelector"), doc("Refused.")] = None
    manual_selector: Annotated[bool, doc("Refused if true.")] = False
    managed_by: Annotated[str, doc("Refused.")] = ""

    @property
    def indexed(self) -> bool:
        return self.completion_mode == "Indexed"

    @property
    def is_work_queue(self) -> bool:
        return self.completions is None and self.parallelism is not None

    @property
    def size(self) -> int:
        """A work queue gets the largest number of replicas, and runs `parallelism` at a time."""
        if self.completions is None:
            return MOST_REPLICAS if self.is_work_queue else 1
        return self.completions

    @property
    def at_once(self) -> int:
        return 1 if self.parallelism is None else self.parallelism

    @property
    def restart_policy(self) -> str:
        return str(self.template.get("spec", {}).get("restartPolicy", ""))

    @property
    def failure_rules(self) -> list[PodFailureRule]:
        return self.pod_failure_policy.rules if self.pod_failure_policy else []

    @property
    def success_rules(self) -> list[SuccessPolicyRule]:
        return self.success_policy.rules if self.success_policy else []

    def replica_specs(self) -> dict[str, ReplicaSpec]:
        # A Job retries under either restartPolicy, which only says whether a new pod is used.
        return {ROLE: ReplicaSpec(self.size, "OnFailure", self.template)}

    def kubelet_may_retry(self) -> bool:
        return self.restart_policy == "OnFailure"

    def policy(self) -> RunPolicy:
        return structs.replace(super().policy(), suspend=self.suspend or self.run_policy.suspend)


class BatchStatus(Status):
    active: Annotated[int, doc("Pods that are pending or running, and not being ended.")] = 0
    ready: Annotated[int, doc("Active pods that are Ready.")] = 0
    terminating: Annotated[int, doc("Pods that have been told to end, and have yet to.")] = 0
    succeeded: Annotated[int, doc("Completions so far.")] = 0
    failed: Annotated[
        int, doc("Pods whose failure was counted, and those that ran when the job failed.")
    ] = 0
    completed_indexes: Annotated[
        str, doc("Such as 0-3,7. Past 32 KiB the list is cut short, and ends in three dots.")
    ] = ""
    failed_indexes: Annotated[
        str, doc("Those that were given up, in the same form as completedIndexes.")
    ] = ""
