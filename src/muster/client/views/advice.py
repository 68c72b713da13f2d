"""What to try next, for each reason that a job can have."""

from muster.api.dependencies import name_in
from muster.client.views.diagnosis import Diagnosis

LONG_SILENCE_SECONDS = 300

_IMAGE = "check the image's name and tag, and the template's imagePullSecrets"
_BY_REASON = {
    "CreateContainerConfigError": "create the ConfigMap or Secret that is named above",
    "DeadlineExceeded": "raise activeDeadlineSeconds, and submit it again",
    "DependencyCycle": "take one link out of runAfter, and submit the jobs again",
    "ErrImagePull": _IMAGE,
    "FailedCreate": "mend what the API server names above; it is tried again by itself",
    "ImagePullBackOff": _IMAGE,
    "InvalidSpec": "mend the field that is named above; `muster validate FILE` checks a manifest",
    "NodeNotReady": "wait for the node, or set runPolicy.nodeLostSeconds to give it up",
    "StartupDeadlineExceeded": "mend what held the pods back, then `muster rerun {name}`",
    "Suspended": "muster resume {name}",
    "Unschedulable": "lower the requests, loosen the selectors, or wait for a node",
    "WaitingForGang": "look at its queue: `kubectl describe podgroup {name}`",
    "WaitingForQuota": "see what uses the quota: `kubectl describe resourcequota`",
    "WaitingForSidecar": "set runPolicy.sidecarGraceSeconds to end the wait",
}


def next_steps(found: Diagnosis) -> list[str]:
    job, status = found.job, found.job.status
    if found.kueue and status.reason == "Suspended":
        inactive = "not active" in found.kueue
        return [
            f"muster resume {job.name}" if inactive else "see the queue: `kubectl get workloads`"
        ]
    known = status.reason in _BY_REASON
    steps = [_BY_REASON[status.reason].format(name=job.name)] if known else []
    if not status.reason and not status.conditions:
        steps.append("check that the operator runs, and covers this namespace and kind")
    if status.reason == "DependencyFailed":
        steps += [f"muster why {name_in(status.failure_origin)}", f"muster rerun {job.name}"]
    elif status.reason == "WaitingForDependency":
        pending = [
            each for each, state in found.before if state == "unfinished" and not each.cluster
        ]
        steps += [f"muster why {each.name}" for each in pending[:3]]
        if any(state == "not seen" for _, state in found.before):
            steps.append("submit what it waits for, or edit its runAfter")
    elif status.failures and status.ending != "Succeeded":
        if status.failures[-1].reason == "OOMKilled":
            steps.append("raise the container's memory limit, or lower the batch size")
        steps.append(f"muster logs {job.name}{' --attempt 0' if status.retries else ''}")
        if status.ending == "Failed" and not known:
            steps.append(f"muster rerun {job.name}")
    if found.all_silent_for >= LONG_SILENCE_SECONDS:
        steps += [
            f"muster restart {job.name}",
            "set runPolicy.stallTimeoutSeconds to do that by itself",
        ]
    return steps
