"""The scheduler, the kubelets, and the programs that they run."""

from collections import Counter

import msgspec

from tests.simulation.store import (
    has_ended,
    is_deleting,
    is_told_to_end,
    name_of,
    owner_of,
    uid_of,
)
from tests.support.world import killing_events

PROGRAM = "simulation/program"
MISHAPS = ("exit 1", "exit 137", "evict", "delete", "shut down")
UNFINISHED = "saved, unfinished"


class Program(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a job's pods do. It travels in an annotation on them.

    Each mishap waits until `width` pods are at work, and no pod succeeds before the last mishap.
    So the same things happen to the job in the same order, however slow the operator is.
    """

    width: int
    mishaps: tuple[tuple[int, str], ...] = ()
    """Which of the pods, and what happens to it."""
    together: bool = False
    """When one pod fails, its peers hang."""
    work_seconds: int = 4
    stop_seconds: float = 1
    saves_work: bool = False
    """It exits 0, with its work unfinished, when it is told to stop or loses a peer."""
    needs_peers: bool = False
    """When a mishap takes one pod away, the others exit."""


def program_of(pod):
    return msgspec.json.decode(pod["metadata"]["annotations"][PROGRAM], type=Program)


class Kubelet:
    def __init__(self, timeline, store):
        self._timeline = timeline
        self._store = store
        self._mishaps_so_far = Counter()
        self._out_of_work, self._finishing, self._stranded = set(), set(), set()
        store.listeners.append(self._changed)
        for node in "ab":
            store.create("kubelet", {"kind": "Node", "metadata": {"name": node}})
            self.set_ready(node, True)

    def set_ready(self, node, ready):
        if ready != self._is_ready(node):
            condition = {"type": "Ready", "status": str(ready)} | self._since_now()
            self._store.patch("kubelet", "Node", node, {"status": {"conditions": [condition]}})

    def strike(self, pod, mishap):
        match mishap.split():
            case ["exit", code]:
                self._later(0, self._exit, pod, int(code))
            case ["evict"]:
                self._mark_as_target(pod, "EvictionByEvictionAPI")
                self._store.delete("user", "Pod", name_of(pod))
            case ["delete"]:
                self._store.delete("user", "Pod", name_of(pod))
            case ["shut", "down"]:
                self._later(0, self._shut_down, pod)

    def _changed(self, change):
        if change.kind != "Pod" or not (pod := change.new):
            return
        if not change.old:
            self._later(0.1, self._bind, pod)
        elif _urgency(pod) > _urgency(change.old) and pod["spec"].get("nodeName"):
            self._later(program_of(pod).stop_seconds, self._terminate, pod)

    def _later(self, seconds, step, pod, *arguments):
        """Take a step with the pod as it is by then. A node that is cut off has to wait."""

        def take():
            now = self._store.get("Pod", name_of(pod))
            if not now or uid_of(now) != uid_of(pod):
                return
            if self._is_ready(now["spec"].get("nodeName", "a")):
                step(now, *arguments)
            else:
                self._later(3, step, now, *arguments)

        self._timeline.call_later(self._timeline.about(seconds, name_of(pod)), take)

    # A pod's life

    def _bind(self, pod):
        if not is_deleting(pod) and not has_ended(pod):
            node = "b" if name_of(pod)[-1] in "13" and self._is_ready("b") else "a"
            self._store.patch("kubelet", "Pod", name_of(pod), {"spec": {"nodeName": node}})
            self._later(0.3, self._start, pod)

    def _start(self, pod):
        if is_told_to_end(pod) or has_ended(pod):
            return
        restarts = _main(pod)["restartCount"] + ("lastState" in _main(pod))
        running = {"running": {"startedAt": self._timeline.timestamp()}}
        start = pod["status"].get("startTime", self._timeline.timestamp())
        main = _main(pod) | {"state": running, "restartCount": restarts}
        self._report(pod, phase="Running", startTime=start, containerStatuses=[main])
        self._out_of_work.discard(uid_of(pod))
        self._finishing.discard(uid_of(pod))
        self._follow_program(pod)

    def _follow_program(self, pod):
        program, job = program_of(pod), owner_of(pod)
        peers = [
            each
            for each in self._store.list("Pod")
            if owner_of(each) == job and uid_of(each) not in self._out_of_work | self._stranded
            if "running" in _main(each)["state"] and not is_told_to_end(each)
        ]
        if self._mishaps_so_far[job] == len(program.mishaps):
            for each in peers:
                if uid_of(each) not in self._finishing:
                    self._finishing.add(uid_of(each))
                    self._later(program.work_seconds, self._exit, each, 0)
        elif len(peers) >= program.width:
            which, mishap = program.mishaps[self._mishaps_so_far[job]]
            self._mishaps_so_far[job] += 1
            victim = peers[which % len(peers)]
            self._out_of_work.update(map(uid_of, peers if program.together else [victim]))
            self.strike(victim, mishap)
            if program.needs_peers and not mishap.startswith("exit"):
                for peer in (each for each in peers if each is not victim):
                    self._stranded.add(uid_of(peer))
                    self._later(program.stop_seconds + 1, self._exit_unfinished, peer)
            self._follow_program(pod)

    def _exit_unfinished(self, pod):
        self._exit(pod, 0 if program_of(pod).saves_work else 1, UNFINISHED)

    def _exit(self, pod, code, message=""):
        if "running" not in _main(pod)["state"] or is_told_to_end(pod):
            return
        if code and pod["spec"]["restartPolicy"] == "OnFailure":
            waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
            main = _main(pod) | {"state": waiting, "lastState": self._terminated(pod, code)}
            self._report(pod, containerStatuses=[main])
            self._later(1, self._start, pod)
        else:
            self._end(pod, code, message)

    def _shut_down(self, pod):
        if not has_ended(pod) and pod["spec"].get("nodeName"):
            self._mark_as_target(pod, "TerminationByKubelet")
            self._end(pod, 143, reason="Terminated")

    def _terminate(self, pod):
        if not has_ended(pod) and not is_deleting(pod):
            self._end(pod, 143, reason="DeadlineExceeded")
        elif not has_ended(pod):
            for event in killing_events(pod):
                self._store.create("kubelet", event)
            self._end(pod, 0 if program_of(pod).saves_work else 143, UNFINISHED)
        if is_deleting(pod):
            self._later(0.05, self._confirm_deletion, pod)

    def _confirm_deletion(self, pod):
        self._store.delete("kubelet", "Pod", name_of(pod), grace=0)

    # Reports

    def _end(self, pod, code, message="", **status):
        state = self._terminated(pod, code)
        state["terminated"]["message"] = message
        phase = "Failed" if state["terminated"]["exitCode"] else "Succeeded"
        self._report(pod, phase=phase, containerStatuses=[_main(pod) | {"state": state}], **status)

    def _terminated(self, pod, code):
        if not (running := _main(pod)["state"].get("running")):
            return {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
        end = {"exitCode": code, "reason": "Error" if code else "Completed"}
        return {"terminated": running | end | {"finishedAt": self._timeline.timestamp()}}

    def _mark_as_target(self, pod, reason):
        target = {"type": "DisruptionTarget", "status": "True", "reason": reason}
        self._report(pod, conditions=[target | self._since_now()])

    def _report(self, pod, **status):
        self._store.patch("kubelet", "Pod", name_of(pod), {"status": status})

    def _since_now(self):
        return {"lastTransitionTime": self._timeline.timestamp()}

    def _is_ready(self, node):
        conditions = self._store.get("Node", node).get("status", {}).get("conditions", [])
        return any(each["status"] == "True" for each in conditions)


def _main(pod):
    unborn = {"name": pod["spec"]["containers"][0]["name"], "state": {}, "restartCount": 0}
    return pod["status"].get("containerStatuses", [unborn])[0]


def _urgency(pod):
    return is_told_to_end(pod) + is_deleting(pod)
