"""Two simulated nodes: where pods are bound, and when the kubelet starts and ends them."""

from collections import Counter

import msgspec

from tests.support.kubelet import Kubelet, container_statuses, is_told_to_end, killing_events
from tests.support.logs import BAD_SAMPLE, LOST_PEER, raised
from tests.support.store import has_ended, is_deleting, name_of, owner_of, uid_of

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
    exits_last: bool = False
    """A pod of a group that exits 1 has raised an exception, and its peers exit before it does."""


def program_of(pod):
    return msgspec.json.decode(pod["metadata"]["annotations"][PROGRAM], type=Program)


class Nodes:
    def __init__(self, timeline, store):
        self._timeline = timeline
        self._store = store
        self._kubelet = Kubelet(self._write_status, timeline.timestamp)
        self._mishaps_so_far = Counter()
        self._out_of_work, self._finishing, self._stranded = set(), set(), set()
        store.listeners.append(self._changed)
        for node in "ab":
            store.create("kubelet", {"kind": "Node", "metadata": {"name": node}})
            self.set_ready(node, True)

    def set_ready(self, node, ready):
        if ready != self._is_ready(node):
            condition = {"type": "Ready", "status": str(ready)}
            condition["lastTransitionTime"] = self._timeline.timestamp()
            self._store.patch("kubelet", "Node", node, {"status": {"conditions": [condition]}})

    def strike(self, pod, mishap):
        match mishap.split():
            case ["exit", code]:
                self._later(0, self._exit, pod, int(code))
            case ["evict"]:
                self._kubelet.mark_disrupted(pod, "EvictionByEvictionAPI")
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
        self._kubelet.start(pod)
        self._begin_work(pod)

    def _begin_work(self, pod):
        self._out_of_work.discard(uid_of(pod))
        self._finishing.discard(uid_of(pod))
        self._follow_program(pod)

    def _follow_program(self, pod):
        program, job = program_of(pod), owner_of(pod)
        peers = [
            each
            for each in self._store.list("Pod")
            if owner_of(each) == job and uid_of(each) not in self._out_of_work | self._stranded
            if self._is_at_work(each)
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
            if program.exits_last and program.together and mishap == "exit 1":
                self._raise(victim, peers)
            else:
                self.strike(victim, mishap)
            if program.needs_peers and not mishap.startswith("exit"):
                for peer in (each for each in peers if each is not victim):
                    self._stranded.add(uid_of(peer))
                    self._later(program.stop_seconds + 1, self._exit_unfinished, peer)
            self._follow_program(pod)

    def _raise(self, culprit, group):
        for pod in group:
            seconds, error = (3, BAD_SAMPLE) if pod is culprit else (0, LOST_PEER)
            self._later(seconds, self._exit, pod, 1, raised(error))

    def _is_at_work(self, pod):
        return "running" in _main(pod)["state"] and not is_told_to_end(pod)

    def _exit_unfinished(self, pod):
        self._exit(pod, 0 if program_of(pod).saves_work else 1, UNFINISHED)

    def _exit(self, pod, code, message=""):
        if not self._is_at_work(pod):
            return
        reported = self._kubelet.exit(pod, code, message=message)
        if not has_ended(reported):
            self._later(1, self._start, pod)

    def _shut_down(self, pod):
        if not has_ended(pod) and pod["spec"].get("nodeName"):
            self._kubelet.mark_disrupted(pod, "TerminationByKubelet")
            self._kubelet.stop(pod, 143, reason="Terminated")

    def _terminate(self, pod):
        if not has_ended(pod) and not is_deleting(pod):
            self._kubelet.stop(pod, 143, reason="DeadlineExceeded")
        elif not has_ended(pod):
            for event in killing_events(pod):
                self._store.create("kubelet", event)
            self._kubelet.stop(pod, 0 if program_of(pod).saves_work else 143, UNFINISHED)
        if is_deleting(pod):
            self._later(0.05, self._confirm_deletion, pod)

    def _confirm_deletion(self, pod):
        self._store.delete("kubelet", "Pod", name_of(pod), grace=0)

    def _write_status(self, pod, status):
        return self._store.patch("kubelet", "Pod", name_of(pod), {"status": status})

    def _is_ready(self, node):
        conditions = self._store.get("Node", node).get("status", {}).get("conditions", [])
        return any(each["status"] == "True" for each in conditions)


def _main(pod):
    return container_statuses(pod)[0]


def _urgency(pod):
    return is_told_to_end(pod) + is_deleting(pod)
