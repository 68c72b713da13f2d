"""`spec.runPolicy`: how a job of any kind is retried, limited and cleaned up."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from muster.api.dependencies import Dependency
from muster.api.fields import (
    MOST_DEPENDENCIES,
    MOST_ROLES,
    MOST_RULES,
    Count,
    Fields,
    PositiveSeconds,
    Seconds,
    Word,
    doc,
    kubernetes,
)
from muster.api.progress import LONGEST_PATTERN

MANAGED_HERE = "kubeflow.org/training-operator"
MANAGERS = (MANAGED_HERE, "kueue.x-k8s.io/multikueue")

CleanPodPolicy = Literal["None", "Running", "All"]
FailureReason = Literal["Error", "OOMKilled", "Disrupted", "NodeLost", "Stalled", "Diverged"]
FailureAction = Literal["Fail", "Retry", "RetryFree"]
Scope = Literal["Replica", "Group"]
Quantity = Annotated[str | int | float, kubernetes("Quantity")]


class SchedulingPolicy(Fields):
    min_available: Annotated[
        Count | None, doc("How many pods must fit before any is placed. Default: all of them.")
    ] = None
    queue: Annotated[str, doc("The Volcano queue. Default: `default`.")] = ""
    min_resources: Annotated[
        dict[str, Quantity] | None,
        doc("What the gang needs in total. Default: the requests of its first minAvailable pods."),
    ] = None
    priority_class: Annotated[
        str, doc("The priority of the Volcano PodGroup, and of the job in Kueue. Not put on pods.")
    ] = ""
    schedule_timeout_seconds: Annotated[
        Count | None,
        doc(
            "How long scheduler-plugins waits for the whole gang to fit. With no gang scheduler, "
            "how long pods stay unschedulable before the job yields to another. Default there: 10."
        ),
    ] = None


class FailureRule(Fields):
    exit_codes: Annotated[
        list[Annotated[int, Meta(ge=1, le=255)]],
        doc("Matches a container that exited by itself with one of these codes."),
    ] = []
    reasons: Annotated[
        list[FailureReason],
        doc("Matches a failure with one of these reasons. Diverged must be named to match."),
    ] = []
    log_contains: Annotated[
        list[Annotated[str, Meta(min_length=1, max_length=256)]],
        Meta(max_length=16),
        doc("Matches a program that failed with one of these texts near the end of its log."),
    ] = []
    roles: Annotated[
        list[Word], Meta(max_length=MOST_ROLES), doc("Matches a replica of one of these roles.")
    ] = []
    action: Annotated[
        FailureAction,
        doc(
            "Fail ends the job. Retry is charged to backoffLimit; RetryFree is not.", required=True
        ),
    ] = "Fail"
    avoid_node: Annotated[
        bool, doc("Keep the job's later pods off the node of this failure (the latest 16 nodes).")
    ] = False


class SuccessRule(Fields):
    role: Annotated[Word, doc("A role of this job.", required=True)] = ""
    count: Annotated[
        Annotated[int, Meta(ge=1, le=2**31 - 1)] | None,
        doc("How many of its replicas must succeed. Default: all of them."),
    ] = None


class Concurrency(Fields):
    group: Annotated[
        Word,
        Meta(min_length=1),
        doc("A name that jobs of any kind in this namespace share.", required=True),
    ] = ""
    limit: Annotated[
        int,
        Meta(ge=1, le=2**31 - 1),
        doc("The job starts only while fewer jobs of the group have a turn.", required=True),
    ] = 1


class MovablePolicy(Fields):
    """The fields that stood directly under `spec` before Kubeflow 1.3, and still may."""

    clean_pod_policy: Annotated[
        CleanPodPolicy | None,
        doc(
            "Which pods to delete when the job ends: None, those still Running, or All. "
            "Unset, none is deleted, and a failed job's survivors are stopped."
        ),
    ] = None
    ttl_seconds_after_finished: Annotated[
        Count | None, doc("Delete the job this long after it ends. Unset, it is kept.")
    ] = None
    active_deadline_seconds: Annotated[
        Seconds | None,
        doc("Fail the job this long after status.startTime, which a resume sets afresh."),
    ] = None
    backoff_limit: Annotated[
        Count | None,
        doc(
            "How many retries the job may use, in the same pod or a new one; the next failure "
            "fails it. Disruptions are not charged. 0 never retries. Unset, there is no limit."
        ),
    ] = None
    scheduling_policy: Annotated[
        SchedulingPolicy | None,
        doc("Settings for the gang scheduler. With none, this lets the job yield to other jobs."),
    ] = None


class RunPolicy(MovablePolicy):
    suspend: Annotated[
        bool, doc("While true, the job has no pods. On resume, all replicas run.", default=False)
    ] = False
    managed_by: Annotated[
        str,
        doc(f"The controller that runs this job: {' or '.join(MANAGERS)}. It cannot be changed."),
    ] = ""
    restart_scope: Annotated[
        Scope | None,
        doc(
            "What a failure restarts: that Replica (the default), or the whole Group, once the "
            "last old pod is gone. In Group scope, restartPolicy defaults to OnFailure and pods "
            "get MUSTER_ATTEMPT. Not for elastic jobs."
        ),
    ] = None
    supervise: Annotated[
        bool | None,
        doc(
            "Run the main container's command under Muster's supervisor, so that a group restarts "
            "in the pods that it has. The image needs a shell and Python 3.8 or later."
        ),
    ] = None
    in_place_restarts: Annotated[
        Count | None,
        doc(
            "How often in a row a supervised job restarts in the same pods before it gets new "
            "ones. Ten minutes of running end the row. Default: 3."
        ),
    ] = None
    progress_pattern: Annotated[
        Annotated[str, Meta(max_length=LONGEST_PATTERN)] | None,
        doc(
            "A Python regular expression for the lines that show progress. It has a group named "
            "step, and may have one named total. Other named groups are metrics. Needs supervise."
        ),
    ] = None
    service_scope: Annotated[
        Scope | None,
        doc(
            "One Service for each Replica (the default), or one for the Group, in which a "
            "replica's name is <pod>.<job>. It cannot be changed."
        ),
    ] = None
    startup_deadline_seconds: Annotated[
        PositiveSeconds | None,
        doc("Fail the job if its replicas have not all started this long into an attempt."),
    ] = None
    stall_timeout_seconds: Annotated[
        PositiveSeconds | None,
        doc("If no running replica shows a sign of life for this long, the group has failed."),
    ] = None
    node_lost_seconds: Annotated[
        Seconds | None,
        doc(
            "Write off a replica whose node has not been Ready for this long. A node that is only "
            "cut off may still be running it. Unset, the job waits and names the node."
        ),
    ] = None
    sidecar_grace_seconds: Annotated[
        Seconds | None,
        doc(
            "Once the main container has succeeded, the others get this long; then the pod is "
            "stopped and counts as succeeded. Unset, they are waited for."
        ),
    ] = None
    failure_rules: Annotated[
        Annotated[list[FailureRule], Meta(max_length=MOST_RULES)] | None,
        doc(
            "What to do about a failure. The first rule whose every field matches wins; with "
            "none, the role's restartPolicy decides."
        ),
    ] = None
    success_rules: Annotated[
        Annotated[list[SuccessRule], Meta(max_length=MOST_RULES)] | None,
        doc("The job succeeds when all of these hold. They replace the kind's own rule."),
    ] = None
    run_after: Annotated[
        list[Dependency],
        Meta(max_length=MOST_DEPENDENCIES),
        doc("Until these jobs have ended, this one creates nothing and its clocks do not run."),
    ] = []
    concurrency: Annotated[
        Concurrency | None, doc("Take turns with the other jobs of a group, the oldest first.")
    ] = None


MOVABLE_FIELDS = structs.fields(MovablePolicy)
