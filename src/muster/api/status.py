"""A job's status: what people read, and all that the operator remembers."""

from datetime import datetime
from typing import Annotated, Literal, Self

import msgspec

from muster.api.dependencies import DependencyStatus
from muster.api.fields import Fields, Json, doc, kubernetes
from muster.api.policy import FailureReason, RunPolicy
from muster.api.progress import Progress, ProgressRecord, ProgressWarning
from muster.api.time_spent import TimeSpent, Timing

Ending = Literal["Succeeded", "Failed"]
QueuedBy = Literal["Muster", "Kueue", "Nobody"]
Turn = Literal["Waiting", "Held"]
ErrorKind = Literal["Exception", "Signal", "LostPeer", "LastLine"]


class Condition(Fields):
    type: Annotated[str, doc("Created, Running, Restarting, Suspended, Succeeded or Failed.")]
    status: Annotated[str, doc("True or False.")]
    reason: Annotated[str, doc("The kind's name and the change, such as TFJobRunning.")] = ""
    message: Annotated[str, doc("The change, in words.")] = ""
    last_update_time: Annotated[datetime | None, doc("When this entry was written.")] = None
    last_transition_time: Annotated[datetime | None, doc("When its status last changed.")] = None


class RoleStatus(Fields):
    active: Annotated[int, doc("Replicas that are running.")] = 0
    succeeded: Annotated[
        int, doc("Replicas that have succeeded, or were running when the job did.")
    ] = 0
    failed: Annotated[int, doc("Replicas that have failed and are not being retried.")] = 0
    selector: Annotated[str, doc("Selects the role's pods, for the scale subresource.")] = ""
    label_selector: Annotated[
        Json | None, kubernetes("LabelSelector"), doc("Obsolete, and never written.")
    ] = None


class Failure(Fields, kw_only=True):
    pod: Annotated[str, doc("The pod that failed.")]
    role: Annotated[str, doc("Its role.")]
    index: Annotated[int, doc("Its index in that role.")]
    attempt: Annotated[int, doc("The attempt that it belonged to.")] = 0
    node: Annotated[str, doc("The node that it was on.")] = ""
    container: Annotated[str, doc("The container that failed, if one did.")] = ""
    reason: Annotated[FailureReason, doc("The kind of failure, as failureRules match it.")]
    exit_code: Annotated[int | None, doc("The container's exit code, if it had exited.")] = None
    rule: Annotated[str, doc("The rule that it matched, such as failureRules[0].")] = ""
    started: Annotated[bool, doc("False if the main container never ran.")] = True
    permanent: Annotated[
        bool, doc("The pod could not start, and is not retried unless a rule says so.")
    ] = False
    time: Annotated[datetime, doc("When it happened.")]
    signalled_after: Annotated[
        datetime | None,
        doc("If the kubelet itself stopped the pod, the earliest that it can have sent SIGTERM."),
    ] = None
    detail: Annotated[str, doc("What Kubernetes said about it.")] = ""
    error: Annotated[str, doc("The line of its log that says why, such as an exception's.")] = ""
    error_kind: Annotated[
        ErrorKind | None,
        doc(
            "That line is the program's own Exception, a launcher's report of a Signal, an error "
            "that only reports a LostPeer, or merely the LastLine of the log."
        ),
    ] = None
    error_time: Annotated[datetime | None, doc("When the error was printed.")] = None
    rank: Annotated[int | None, doc("The rank of the process that failed, if the log says.")] = None
    alike: Annotated[int, doc("How many other ranks were seen to fail in the same way.")] = 0
    traceback: Annotated[str, doc("The lines that lead up to the error.")] = ""
    log_tail: Annotated[str, doc("The container's termination message, or last lines.")] = ""
    saved_log: Annotated[
        str, doc("CONFIGMAP/KEY under which more of its log is kept, if that could be read.")
    ] = ""

    @property
    def disruption(self) -> bool:
        return self.reason in ("Disrupted", "NodeLost")

    @property
    def effective_code(self) -> int | None:
        """The code that rules see. A Python process that has raised is about to exit with 1."""
        return 1 if self.exit_code is None and self.error_kind == "Exception" else self.exit_code

    @property
    def earliest_time(self) -> datetime:
        """The time from which another replica's exit 0 may be a reaction to this failure."""
        return self.signalled_after or self.time


class RoleRecord(Fields):
    succeeded: Annotated[str, doc("Indexes that have succeeded, such as 0-3,7.")] = ""
    failed: Annotated[str, doc("Indexes that have failed and are not being retried.")] = ""
    incarnations: Annotated[
        dict[str, str], doc("Indexes, by how many of their pods have been counted or dismissed.")
    ] = {}
    charges: Annotated[
        dict[str, str], doc("Indexes, by how much of backoffLimitPerIndex they have used.")
    ] = {}
    interrupted: Annotated[
        str, doc("Workers of a work queue that were stopped from outside, and must run again.")
    ] = ""
    started: Annotated[str, doc("Indexes whose current pod has been seen to start.")] = ""
    disrupted: Annotated[str, doc("Indexes whose last pod to run was disrupted.")] = ""
    free_restarts: Annotated[
        dict[str, str], doc("Indexes, by how many of their pod's container restarts do not count.")
    ] = {}


class CapacityWait(Fields):
    priority: Annotated[int, doc("The highest priority of the job's pods.")] = 0
    selectors: Annotated[
        dict[str, dict[str, str]], doc("The node selector that each role's pods were given.")
    ] = {}
    pods_on_nodes: Annotated[int, doc("How many of the job's pods take up room meanwhile.")] = 0
    may_yield: Annotated[bool, doc("Giving those pods back would destroy no work.")] = False
    yield_time: Annotated[datetime | None, doc("When the job gave its pods back.")] = None
    first_since: Annotated[
        datetime | None, doc("Since when the job has been first, and has gained no node.")
    ] = None
    last_until: Annotated[
        datetime | None, doc("The job has given way, and comes after the others until this time.")
    ] = None
    times_given_way: Annotated[int, doc("How often it has, which sets that delay.")] = 0


class Eviction(Fields):
    time: Annotated[datetime | None, doc("When Muster began to stop the job's pods.")] = None
    message: Annotated[str, doc("Why it did.")] = ""


class InPlace(Fields):
    stop_time: Annotated[
        datetime | None, doc("When the supervisors were told to stop this attempt's commands.")
    ] = None
    restarts: Annotated[int, doc("Restarts in a row that have kept the pods.")] = 0
    kept: Annotated[
        dict[str, dict[str, str]],
        doc("By role, and by each `attempt.incarnation` stamp, the indexes of the kept pods."),
    ] = {}
    streak: Annotated[int, doc("The failures in a row when this attempt began.")] = 0
    start_times: Annotated[
        dict[str, datetime], doc("When each role's kept pods were told to start this attempt.")
    ] = {}
    confirmed: Annotated[bool, doc("All of those pods have reported that they have.")] = False


class Tracking(Fields):
    uid: Annotated[str, doc("The UID of the job that this status was written for.")] = ""
    restored: Annotated[bool, doc("The job has been restored from a backup.")] = False
    former_uids: Annotated[list[str], doc("The job's UIDs before its latest restores.")] = []
    attempt: Annotated[int, doc("Rises at each group restart and each resume.")] = 0
    attempt_time: Annotated[datetime | None, doc("When this attempt began to make pods.")] = None
    held_since: Annotated[
        datetime | None, doc("Since when something has kept this attempt from making pods.")
    ] = None
    size: Annotated[
        dict[str, int], doc("The replicas of each role that this attempt's pods were told of.")
    ] = {}
    whole: Annotated[bool, doc("Every replica of this attempt has had a pod.")] = False
    placed: Annotated[
        bool | None, doc("The job has had all its pods on nodes. In Group scope, this attempt has.")
    ] = None
    started: Annotated[bool, doc("Every replica of this attempt has started.")] = False
    roles: Annotated[dict[str, RoleRecord], doc("This attempt's results, by role.")] = {}
    ended_by: Annotated[
        Failure | None, doc("The failure for which this attempt's pods are being ended.")
    ] = None
    first_failure_time: Annotated[
        datetime | None, doc("When another replica failed, if that was before endedBy's time.")
    ] = None
    lost_rank: Annotated[
        Failure | None,
        doc("The latest disruption of a rank, until all ranks have run for a while."),
    ] = None
    scaled_down: Annotated[bool, doc("That rank was lost because the job was scaled down.")] = False
    past_retries: Annotated[int, doc("Retries, less the current pods' container restarts.")] = 0
    streak: Annotated[int, doc("Failures in a row, which set the delay before a retry.")] = 0
    retry_time: Annotated[datetime | None, doc("No pod is made before this time.")] = None
    avoided_nodes: Annotated[list[str], doc("Nodes that new pods keep off.")] = []
    tolerated_nodes: Annotated[
        list[str], doc("Nodes that were avoided until a pod found no other.")
    ] = []
    restart: Annotated[str, doc("The last request for a restart that was answered.")] = ""
    restart_cause: Annotated[
        str, doc("Why all replicas are being restarted, unless that is the latest failure.")
    ] = ""
    dependencies_met: Annotated[bool, doc("runAfter has held, and is not looked at again.")] = False
    turn: Annotated[
        Turn | None, doc("Whether the job has a turn in its concurrency group, or waits for one.")
    ] = None
    queued_by: Annotated[
        QueuedBy | None, doc("Who maintains the Kueue Workload of a job that has a queue label.")
    ] = None
    last_eviction: Annotated[
        Eviction | None, doc("The latest time that the job lost its admission in Kueue.")
    ] = None
    capacity_wait: Annotated[
        CapacityWait | None, doc("The job's place among those that wait for nodes.")
    ] = None
    yielded_seconds: Annotated[
        int, doc("Time since status.startTime that does not count towards activeDeadlineSeconds.")
    ] = 0
    in_place: Annotated[
        InPlace | None, doc("The state of a restart that keeps the job's pods.")
    ] = None
    timing: Annotated[Timing | None, doc("The time that status.timeSpent does not hold yet.")] = (
        None
    )
    progress: Annotated[
        ProgressRecord | None, doc("What the ETA and the redone time are worked out from.")
    ] = None
    progress_warnings: Annotated[
        dict[str, ProgressWarning], doc("Warnings about the program's progress, by reason.")
    ] = {}
    unsupervised_roles: Annotated[
        list[str], doc("The roles in whose image the supervisor cannot start.")
    ] = []
    default_policy: Annotated[
        RunPolicy | None, doc("The operator's default run policy when it first saw the job.")
    ] = None

    @property
    def has_yielded(self) -> bool:
        return self.capacity_wait is not None and self.capacity_wait.yield_time is not None

    @property
    def stops_in_place(self) -> bool:
        return self.in_place is not None and self.in_place.stop_time is not None

    @property
    def is_queued(self) -> bool:
        return self.queued_by in ("Muster", "Kueue")


class Status(Fields, omit_defaults=False):
    conditions: Annotated[list[Condition], doc("The job's state is the last entry's type.")] = []
    replica_statuses: Annotated[dict[str, RoleStatus], doc("Counts of replicas, by role.")] = {}
    unready: Annotated[
        int | None, doc("How many of the active replicas are not ready. Unset if all are.")
    ] = None
    start_time: Annotated[datetime | None, doc("When the job started, or last resumed.")] = None
    completion_time: Annotated[datetime | None, doc("When the job succeeded or failed.")] = None
    last_reconcile_time: Annotated[
        datetime | None, doc("When the job began to wait for its PodGroup.")
    ] = None
    reason: Annotated[str, doc("What the job is doing or waiting for, or why it ended.")] = ""
    message: Annotated[str, doc("The same, in a sentence.")] = ""
    retries: Annotated[int, doc("Retries that were charged to backoffLimit.")] = 0
    disruptions: Annotated[int, doc("Retries that were not charged.")] = 0
    failures: Annotated[list[Failure], doc("The first failure, then the latest few.")] = []
    last_failure: Annotated[
        str, doc("The cause of the latest failure in a few words, until the job succeeds.")
    ] = ""
    progress: Annotated[
        Progress | None, doc("How far the program has got, if it is supervised and says so.")
    ] = None
    time_spent: Annotated[
        TimeSpent | None,
        doc("Where the job's time went, up to the last change from one kind of time to another."),
    ] = None
    dependencies: Annotated[
        list[DependencyStatus], doc("The jobs of runAfter that have been seen.")
    ] = []
    failure_origin: Annotated[
        str, doc("The job where a failure among its dependencies began, as KIND/NAME.")
    ] = ""
    tracking: Annotated[
        Tracking, doc("The operator's own record, by which it counts each result once.")
    ] = msgspec.field(default_factory=Tracking)

    def condition(self, name: str) -> Condition | None:
        # A reconcile calls this dozens of times, and a plain loop is faster than a generator.
        for entry in self.conditions:
            if entry.type == name:
                return entry
        return None

    def holds(self, name: str) -> bool:
        entry = self.condition(name)
        return entry is not None and entry.status == "True"

    @property
    def ending(self) -> Ending | None:
        if self.holds("Failed"):
            return "Failed"
        return "Succeeded" if self.holds("Succeeded") else None

    def deep_copy(self) -> Self:
        """Copy the status through JSON, which is much faster than `copy.deepcopy`."""
        return msgspec.json.decode(msgspec.json.encode(self), type=type(self))

    def to_json(self) -> Json:
        """Encode the status. Zero counts are kept, so that `kubectl get` has no empty column."""
        fields: Json = msgspec.to_builtins(self)
        return {name: value for name, value in fields.items() if value not in (None, "", [])}
