"""The advice that `muster why` gives for each reason that a job can have."""

from muster.api.dependencies import name_in
from muster.api.reasons import Reason
from muster.client.views.diagnosis import DependencyState, Diagnosis
from muster.client.views.queue_advice import CHECK_KUEUE, queue_steps

LONG_SILENCE_SECONDS = 300

_IMAGE = "check the image's name and tag, and the template's imagePullSecrets"
_BY_REASON: dict[str, str] = {
    "CreateContainerConfigError": "create the ConfigMap or Secret that is named above",
    Reason.DEADLINE_EXCEEDED: "raise activeDeadlineSeconds, and submit it again",
    Reason.DEPENDENCY_CYCLE: "take one link out of runAfter, and submit the jobs again",
    "ErrImagePull": _IMAGE,
    Reason.FAILED_CREATE: (
        "mend what is refused above, or delete the object that has the name if nothing needs it; "
        "the job tries again by itself"
    ),
    "ImagePullBackOff": _IMAGE,
    Reason.INVALID_SPEC: (
        "mend the field that is named above; `muster validate FILE` checks a manifest"
    ),
    Reason.NODE_NOT_READY: "wait for the node, or set runPolicy.nodeLostSeconds to give it up",
    Reason.QUEUED: CHECK_KUEUE,
    Reason.STARTUP_DEADLINE_EXCEEDED: "mend what held the pods back, then `muster rerun {name}`",
    Reason.SUSPENDED: "muster resume {name}",
    "Unschedulable": "lower the requests, loosen the selectors, or wait for a node",
    Reason.WAITING_FOR_GANG: "look at its queue: `kubectl describe podgroup {name}`",
    Reason.WAITING_FOR_QUOTA: "see what uses the quota: `kubectl describe resourcequota`",
    Reason.WAITING_FOR_SIDECAR: "set runPolicy.sidecarGraceSeconds to end the wait",
}
_BY_POD_EVENT = {
    "FailedAttachVolume": "see which node has the volume: `kubectl get volumeattachments`",
    "FailedCreatePodSandBox": "check the network plugin and container runtime of the pod's node",
    "FailedMount": "check that the Secret, ConfigMap or volume that is named above is there",
}


def next_steps(diagnosis: Diagnosis) -> list[str]:
    job, status = diagnosis.job, diagnosis.job.status
    if status.reason == Reason.QUEUED and diagnosis.queueing:
        return queue_steps(job, diagnosis.queueing)
    if status.reason == Reason.WAITING_FOR_TURN:
        return _turn_steps(diagnosis)
    if status.reason == Reason.WAITING_FOR_CAPACITY:
        return _capacity_steps(diagnosis)
    known = status.reason in _BY_REASON
    steps = [_BY_REASON[status.reason].format(name=job.name)] if known else []
    if status.reason == Reason.DEADLINE_EXCEEDED and not status.tracking.started:
        steps = [_BY_REASON[Reason.STARTUP_DEADLINE_EXCEEDED].format(name=job.name)]
    reasons = (event.reason for event in diagnosis.pod_events.latest_first)
    steps += filter(None, map(_BY_POD_EVENT.get, reasons))
    if not status.reason and not status.conditions:
        steps.append("check that the operator runs, and covers this namespace and kind")
    if status.reason == Reason.DEPENDENCY_FAILED:
        steps += [f"muster why {name_in(status.failure_origin)}", f"muster rerun {job.name}"]
    elif status.reason == Reason.WAITING_FOR_DEPENDENCY:
        pending = [
            each
            for each, state in diagnosis.dependencies
            if state == DependencyState.UNFINISHED and not each.cluster
        ]
        steps += [f"muster why {each.name}" for each in pending[:3]]
        if any(state == DependencyState.NOT_SEEN for _, state in diagnosis.dependencies):
            steps.append("submit what it waits for, or edit its runAfter")
    elif status.failures and status.ending != "Succeeded":
        if status.failures[-1].reason == "OOMKilled":
            steps.append("raise the container's memory limit, or lower the batch size")
        if status.failures[-1].reason == "Stalled":
            steps.append(_about_stacks(diagnosis, "" if status.ending else " --stall"))
        steps.append(f"muster logs {job.name}{' --attempt 0' if status.retries else ''}")
        if status.ending == "Failed" and not known:
            steps.append(f"muster rerun {job.name}")
    if diagnosis.left_running:
        patch = '{"spec":{"runPolicy":{"cleanPodPolicy":"Running"}}}'
        target = f"-n {job.namespace} {job.kind.name.lower()} {job.name}"
        command = f"kubectl patch {target} --type=merge -p '{patch}'"
        steps.append(f"delete the pods that still run, with their logs: {command}")
    if diagnosis.all_silent_for >= LONG_SILENCE_SECONDS:
        steps += [
            _about_stacks(diagnosis),
            f"muster restart {job.name}",
            "set runPolicy.stallTimeoutSeconds to do that by itself",
        ]
    return steps


def _about_stacks(diagnosis: Diagnosis, flags: str = "") -> str:
    if diagnosis.job.policy.supervise:
        return f"muster stacks {diagnosis.job.name}{flags}"
    return "set runPolicy.supervise, so that `muster stacks` can show where each rank stands"


def _turn_steps(diagnosis: Diagnosis) -> list[str]:
    holders = diagnosis.turns.holders if diagnosis.turns else ()
    held_up = [each for each in holders if each.job.status.reason != Reason.RUNNING]
    return [
        *(f"muster why {each}" for each in held_up[:3]),
        "wait, or free a turn with `muster suspend` on a job that has one",
        "to run more at once, raise runPolicy.concurrency.limit in the jobs that wait",
    ]


def _capacity_steps(diagnosis: Diagnosis) -> list[str]:
    steps = ["wait: it gets new pods when no job ahead of it lacks nodes, and this costs no retry"]
    if ahead := diagnosis.ahead_for_nodes:
        return [*steps, f"muster why {ahead}"]
    return [*steps, "see what uses the nodes: `kubectl describe nodes`"]
