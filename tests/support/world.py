"""A world in which a test tells a job's story, and plays the kubelet.

Each action returns only once the operator has finished reacting to it, so the next line can assert
what happened, or what did not. The same story runs in two worlds: `RealWorld` has the
real API server and the real operator, and `PaperWorld` applies `plan`'s output to dictionaries,
with a clock that jumps.
"""

from contextlib import contextmanager
from datetime import timedelta

import msgspec

from muster.api import labels
from muster.kinds.registry import KINDS
from tests.support.kubelet import Kubelet, is_told_to_end, killing_events


def name_of(found):
    return found["metadata"]["name"]


class JobHandle:
    """A view of a job. Each property reads the current state again."""

    def __init__(self, world, kind, name, uid):
        self.world, self.kind, self.name, self.uid = world, kind, name, uid

    @property
    def stored(self):
        return self.world.get(self.kind, self.name)

    @property
    def status(self):
        return msgspec.convert(self.stored.get("status", {}), KINDS[self.kind].status)

    @property
    def state(self):
        """The state and the reason that `kubectl get` shows."""
        status = self.status
        return status.conditions[-1].type, status.reason

    @property
    def conditions(self):
        return [(each.type, each.status) for each in self.status.conditions]

    @property
    def counts(self):
        statuses = self.stored["status"]["replicaStatuses"]
        return {
            role: {field: n for field, n in counts.items() if field != "selector"}
            for role, counts in statuses.items()
        }

    def owned(self, kind):
        """Return the job's objects of one kind, keyed by name without the job's name as prefix."""
        return {
            name_of(each).removeprefix(f"{self.name}-"): each
            for each in self.world.list(kind)
            if any(o["uid"] == self.uid for o in each["metadata"].get("ownerReferences", []))
        }

    def pod(self, short_name):
        return self.owned("Pod")[short_name]

    def pods(self, attempt=None, phase=None):
        return sorted(
            name
            for name, pod in self.owned("Pod").items()
            if attempt in (None, int(pod["metadata"].get("annotations", {}).get(labels.ATTEMPT, 0)))
            and phase in (None, pod["status"]["phase"])
        )

    def services(self):
        return sorted(self.owned("Service"))

    def uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.owned("Pod").items()}

    def edit(self, **spec):
        self.world.patch(self.kind, self.name, {"spec": spec})
        self.world.settle()

    def scale(self, **replicas):
        roles = {role: {"replicas": count} for role, count in replicas.items()}
        self.edit(**{KINDS[self.kind].roles_field: roles})

    def suspend(self, suspend=True):
        self.edit(runPolicy={"suspend": suspend})

    def resume(self):
        self.suspend(False)

    def event(self, reason):
        """Events are written in the background, so this waits for one with the given reason."""
        return self.world.until(lambda: self.world.events(self).get(reason))


class World:
    """The actions of users, kubelets and nodes. Subclasses add storage, an operator and a clock."""

    def __init__(self):
        self.kubelet = Kubelet(self._write_status, self.timestamp)
        self.kueue = None
        """The fixtures of tests/support/kueue set this."""
        self.code_on_sigterm = 143
        self._held = set()
        self._batching = False

    # The user

    def submit(self, manifest):
        stored = self.create(manifest)
        self.settle()
        return JobHandle(self, manifest["kind"], name_of(stored), stored["metadata"]["uid"])

    def delete_pod(self, pod, force=False):
        for event in killing_events(self._fresh(pod)):
            self.get("Event", name_of(event)) or self.create(event)
        self.delete("Pod", name_of(pod), grace=0 if force else None)
        self.settle()

    def evict(self, pod):
        self.kubelet.mark_disrupted(pod, "EvictionByEvictionAPI")
        self.delete_pod(pod)

    @contextmanager
    def operator_down(self):
        """Stop the operator during the block. A new one then sees all the changes at once."""
        self.stop_operator()
        yield
        self.start_operator()
        self.settle()

    def restart_operator(self):
        with self.operator_down():
            pass

    def tracked_pods(self):
        """Return the names of the pods that have Muster's finalizer."""
        pods = self.list("Pod")
        return [name_of(p) for p in pods if labels.FINALIZER in p["metadata"].get("finalizers", [])]

    # The kubelet

    def run_all(self, job):
        """Start every pod that the job has, and any that it gets because of that."""
        while pending := job.pods(phase="Pending"):
            with self.one_step():
                for name in pending:
                    self.run(job.pod(name))

    def run(self, *pods, node="a"):
        for pod in pods:
            self.schedule(pod, node)
            self.kubelet.start(self._fresh(pod))
        self.settle()

    def hold_in(self, pod, reason, message=""):
        """Keep a pod Pending, as an image that cannot be pulled would."""
        self.schedule(pod, "a")
        self.kubelet.keep_waiting(self._fresh(pod), reason, message)
        self.settle()

    def leave_unscheduled(self, pod, message):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        self.kubelet.report(pod, conditions=[condition | {"message": message}])
        self.settle()

    def exit(self, *pods, code=0, container=None, ago=0, reason=None, log=""):
        """End a container, by default the first, and do what the pod's restartPolicy says."""
        details = {"finishedAt": self.timestamp(ago), "message": log}
        details |= {"reason": reason} if reason else {}
        for pod in map(self._fresh, pods):
            self.kubelet.exit(pod, code, container, backoff="back-off", **details)
        self.settle()

    def restart_container(self, pod):
        self.kubelet.start(self._fresh(pod))
        self.settle()

    def fail_pod(self, pod, reason, message="", code=137, by_kubelet=False):
        """Fail a pod that nobody has deleted, as a kubelet does under memory pressure."""
        if by_kubelet:
            self.kubelet.mark_disrupted(pod, "TerminationByKubelet")
        pod, failed = self._fresh(pod), {"phase": "Failed", "reason": reason, "message": message}
        if "containerStatuses" in pod["status"]:
            self.kubelet.stop(pod, code, **failed)
        else:  # A pod that its node rejects never gets container statuses.
            self.kubelet.report(pod, **failed)
        self.settle()

    def shut_node_down(self, pod, code=143):
        self.fail_pod(pod, "Terminated", "the node shut down", code, by_kubelet=True)

    def hold_termination(self, pod):
        """Keep the pod from stopping when it is told to, until `finish_termination`."""
        self._held.add(pod["metadata"]["uid"])

    def finish_termination(self, pod):
        self._held.remove(pod["metadata"]["uid"])
        self.settle()

    def silence_node(self, node, ago=0):
        for pod in self.list("Pod"):
            if pod["spec"].get("nodeName") == self.node_name(node):
                self.hold_termination(pod)
        self.set_node_ready(node, False, self.timestamp(ago))
        self.settle()

    # Time

    def timestamp(self, ago=0):
        return (self.now() - timedelta(seconds=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def settle(self):
        while not self._batching:
            self.let_operator_finish()
            if self.kueue and self.kueue.runner.act():
                continue
            if not [pod for pod in self.list("Pod") if self._terminate(pod)]:
                return

    @contextmanager
    def one_step(self):
        """Wait for the operator once, at the end of the block, instead of after each action."""
        self._batching = True
        yield
        self._batching = False
        self.settle()

    def _terminate(self, pod):
        """Take the kubelet's next step with a pod that has been told to end, if there is one."""
        if not self._is_terminating(pod) or pod["metadata"]["uid"] in self._held:
            return False
        grace = pod["metadata"].get("deletionGracePeriodSeconds")
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            overdue = {"phase": "Failed", "reason": "DeadlineExceeded"} if grace is None else {}
            self.kubelet.stop(pod, self.code_on_sigterm, **overdue)
            return True
        if grace:
            self.delete("Pod", name_of(pod), grace=0)
        return bool(grace)

    def _is_terminating(self, pod):
        return is_told_to_end(pod) and bool(pod["spec"].get("nodeName"))

    def _write_status(self, pod, status):
        self.patch("Pod", name_of(self._fresh(pod)), {"status": status}, "status")

    def _fresh(self, pod):
        now = self.get("Pod", name_of(pod))
        assert now, f"{name_of(pod)} is gone"
        assert now["metadata"]["uid"] == pod["metadata"]["uid"], f"{name_of(pod)} was replaced"
        return now
