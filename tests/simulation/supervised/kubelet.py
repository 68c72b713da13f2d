"""Nodes whose pods have supervisors, and whose kubelets report later than the supervisors do."""

from tests.simulation.kubelet import Nodes, program_of
from tests.simulation.supervised.container import Container
from tests.support.kubelet import Kubelet, container_statuses, is_told_to_end, killing_events
from tests.support.store import has_ended, is_deleting, name_of, owner_of, uid_of


class SupervisedNodes(Nodes):
    def __init__(self, timeline, store, channel, audit_start, lag):
        self.containers = {}
        """Each pod's latest main container, by the pod's UID."""
        self.notes = []
        self.starts_in_place = 0
        self.skips_mishaps = False
        self._channel, self._audit_start, self._lag = channel, audit_start, lag
        self._shown_running, self._shown_ended = set(), set()
        super().__init__(timeline, store)

    # What a container asks for, and tells

    def is_ready(self, pod):
        return self._is_ready(pod["spec"]["nodeName"])

    def note(self, pod, text):
        self.notes.append((self._timeline.time(), f"          {name_of(pod)} {uid_of(pod)} {text}"))

    def command_starts(self, container):
        self._audit_start(container.run)
        self.starts_in_place += container in self._shown_running
        self._begin_work(container.pod)

    def reports(self, container):
        self.note(container.pod, f"reports {container.report}")
        self._channel.send(container)

    def container_ends(self, container):
        self.note(container.pod, f"ends with {container.ending}")
        self._later(self._lag, self._update_status, container.pod)

    # Mishaps. Muster takes a pod that was disrupted before it was seen to run for one that has not
    # run, supervised or not. So no disruption here overtakes the news that a pod has started.

    def strike(self, pod, mishap):
        if not mishap.startswith("exit") and self._is_ready(pod["spec"].get("nodeName", "a")):
            pod = self._update_status(pod)
        super().strike(pod, mishap)

    def set_ready(self, node, ready):
        for pod in self._store.list("Pod") if not ready and self._is_ready(node) else ():
            self._update_status(pod)
        super().set_ready(node, ready)

    def _shut_down(self, pod):
        pod, container = self._update_status(pod), self.containers.get(uid_of(pod))
        if not (container and container.is_alive):
            super()._shut_down(pod)
            return
        container.end_at_once()
        self._shown_ended.add(container)
        self._kubelet.mark_disrupted(pod, "TerminationByKubelet")
        self._kubelet.stop(pod, *container.ending, reason="Terminated")

    # A pod's life

    def _changed(self, change):
        super()._changed(change)
        container = self.containers.get(uid_of(change.latest)) if change.kind == "Pod" else None
        if container and not change.new:
            self._timeline.call_soon(container.end_at_once)
        elif container and is_told_to_end(change.new) and not is_told_to_end(change.old):
            self._later(0.02, self._signal, change.new)

    def _later(self, seconds, step, pod, *arguments):
        """An exit that was due in one attempt must not strike the next, which has the same pod."""
        if step in (self._exit, self._exit_unfinished) and uid_of(pod) in self.containers:
            container = self.containers[uid_of(pod)]
            step, arguments = self._in_run, (container.run, step, *arguments)
        super()._later(seconds, step, pod, *arguments)

    def _in_run(self, pod, run, step, *arguments):
        if self.containers[uid_of(pod)].run is run:
            step(pod, *arguments)

    def _start(self, pod):
        if not (is_told_to_end(pod) or has_ended(pod)):
            container = self.containers[uid_of(pod)] = Container(pod, self._timeline, self)
            container.go_on()
            self._later(self._lag, self._update_status, pod)

    def _follow_program(self, pod):
        if self.skips_mishaps:
            self._mishaps_so_far[owner_of(pod)] = len(program_of(pod).mishaps)
        super()._follow_program(pod)

    def _is_at_work(self, pod):
        container = self.containers.get(uid_of(pod))
        is_known = container in self._shown_running and not is_told_to_end(pod)
        return is_known and container.is_at_work

    def _exit(self, pod, code, message=""):
        container = self.containers.get(uid_of(pod))
        if container and container.is_at_work and not is_told_to_end(pod):
            container.exit(code, message)

    def _signal(self, pod):
        container = self.containers[uid_of(pod)]
        if container.is_alive:
            pod = self._update_status(pod)
            for event in killing_events(pod) if is_deleting(pod) else ():
                self._store.create("kubelet", event)
            container.signal()

    def _terminate(self, pod):
        container = self.containers.get(uid_of(pod))
        if container is None or container in self._shown_ended:
            super()._terminate(pod)

    def _update_status(self, pod):
        """Write what has happened to the pod's container, with the times at which it happened."""
        container = self.containers.get(uid_of(pod))
        if container and container not in self._shown_running:
            self._shown_running.add(container)
            pod = Kubelet(self._write_status, lambda: container.began).start(pod)
            self._later(0, self._follow_program, pod)
        if container and container.ended and container not in self._shown_ended:
            self._shown_ended.add(container)
            kubelet, (code, message) = (
                Kubelet(self._write_status, lambda: container.ended),
                container.ending,
            )
            if container.is_signalled and not is_deleting(pod):
                return kubelet.stop(pod, code, message, reason="DeadlineExceeded")
            pod = kubelet.exit(pod, code, message=message)
            if is_told_to_end(pod):
                self._later(0, self._terminate, pod)
            elif "waiting" in container_statuses(pod)[0]["state"]:
                self._later(1, self._start, pod)
        return pod
