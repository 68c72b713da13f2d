"""A kubelet that runs no containers, and only writes the pod statuses that a real one would.

The story tests, the simulator, the soak and the benchmark each decide what happens to a pod and
when. This module alone decides how that shows in the pod's status.
"""

from datetime import UTC, datetime


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Kubelet:
    """Each method takes a pod as it is stored, and makes one write.

    `write(pod, status)` merges fields into the pod's status. Each method returns what `write`
    returns, so the caller awaits the method if `write` is a coroutine function.
    `timestamp()` gives the current time in the API's format.
    """

    def __init__(self, write, timestamp=_now):
        self._write, self._timestamp = write, timestamp

    def start(self, pod, **status):
        """Start each container that is waiting, for the first time or after a crash."""
        containers = container_statuses(pod)
        for each in containers:
            if "waiting" in each["state"]:
                each["state"] = {"running": {"startedAt": self._timestamp()}}
                each["restartCount"] += "lastState" in each
        began = pod["status"].get("startTime") or self._timestamp()
        return self.report(
            pod, phase="Running", startTime=began, containerStatuses=containers, **status
        )

    def keep_waiting(self, pod, reason, message=""):
        """Leave the pod Pending, as an image that cannot be pulled would."""
        state = {"waiting": {"reason": reason, "message": message}}
        containers = [each | {"state": state} for each in container_statuses(pod)]
        return self.report(pod, containerStatuses=containers)

    def exit(self, pod, code, container=None, backoff="", **details):
        """One container exits, by default the first, and the pod's restartPolicy is applied.

        `details` replace fields of the container's terminated state, such as `message`.
        `backoff` is the message that the container shows while it waits to be restarted.
        """
        containers = container_statuses(pod)
        chosen = container or pod["spec"]["containers"][0]["name"]
        ended = next(each for each in containers if each["name"] == chosen)
        ended["state"] = self._terminated(ended, code, **details)
        policy = pod["spec"]["restartPolicy"]
        restarts = policy == "Always" or (policy == "OnFailure" and code)
        if restarts and not is_told_to_end(pod):
            ended["lastState"] = ended["state"]
            ended["state"] = {"waiting": {"reason": "CrashLoopBackOff", "message": backoff}}
        return self.report(pod, phase=_phase(containers), containerStatuses=containers)

    def stop(self, pod, code, log="", **status):
        """End the whole pod. Its running containers exit with `code`, and none is restarted."""
        containers = container_statuses(pod)
        for each in containers:
            if "running" in each["state"]:
                each["state"] = self._terminated(each, code, message=log)
            elif "waiting" in each["state"]:
                unknown = {"exitCode": 137, "reason": "ContainerStatusUnknown", "message": log}
                each["state"] = {"terminated": unknown}
        return self.report(
            pod, **{"phase": _phase(containers), "containerStatuses": containers} | status
        )

    def mark_disrupted(self, pod, reason):
        target = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        return self.report(pod, conditions=[target | {"lastTransitionTime": self._timestamp()}])

    def report(self, pod, **status):
        return self._write(pod, status)

    def _terminated(self, container, code, **details):
        now = details.get("finishedAt") or self._timestamp()
        began = min(container["state"].get("running", {}).get("startedAt", now), now)
        end = {"exitCode": code, "reason": "Error" if code else "Completed"}
        return {"terminated": end | {"startedAt": began, "finishedAt": now} | details}


def container_statuses(pod):
    """Return copies of the pod's container statuses, or the initial ones if it has none yet."""
    if reported := pod["status"].get("containerStatuses"):
        return [dict(each) for each in reported]
    initial = {"state": {"waiting": {}}, "restartCount": 0, "ready": False, "imageID": ""}
    return [
        {"name": each["name"], "image": each["image"], **initial}
        for each in pod["spec"]["containers"]
    ]


def is_told_to_end(pod):
    """True if the pod is being deleted, or has the deadline by which Muster stops a pod."""
    return "deletionTimestamp" in pod["metadata"] or pod["spec"].get("activeDeadlineSeconds") == 1


def killing_events(pod, time=None):
    """Return the events that a kubelet records when it is told to stop this pod."""
    metadata = pod["metadata"]
    subject = {"kind": "Pod"} | {field: metadata[field] for field in ("name", "namespace", "uid")}
    return [
        {
            "kind": "Event",
            "metadata": {"name": f"{metadata['uid']}.{each['name']}"},
            "involvedObject": subject,
            "reason": "Killing",
            "message": f"Stopping container {each['name']}",
            "lastTimestamp": time,
        }
        for each in pod["status"].get("containerStatuses", [])
        if "running" in each["state"]
    ]


def _phase(containers):
    ends = [each["state"].get("terminated") for each in containers]
    if not all(ends):
        return "Running"
    return "Failed" if any(end["exitCode"] for end in ends) else "Succeeded"
