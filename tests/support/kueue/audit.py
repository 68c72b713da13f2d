"""What must hold of queued jobs, judged from a history of changes and not by Muster's own logic.

The simulator applies this to its store, and the stories in tests/sharing apply it to theirs.
"""

from collections import Counter, defaultdict

from muster.api import labels
from muster.kinds.registry import KINDS
from tests.simulation.invariants import require
from tests.support.kueue.stand_in.view import annotation
from tests.support.kueue.stand_in.workloads import (
    QUEUE,
    assignments,
    has_quota,
    holds,
    is_active,
    pod_sets,
    pods_wanted,
    requests,
)
from tests.support.store import has_ended, is_deleting, label, name_of, owner_of, uid_of


def is_musters(workload):
    return annotation(workload, "muster.dev/pod-sets") is not None


def room(workload):
    """Return how many pods of each pod set a Workload has been admitted for."""
    if not (workload and has_quota(workload) and holds(workload, "Admitted")):
        return Counter()
    return Counter(
        {
            name: min(pods_wanted(workload, each), assignments(workload)[name]["count"])
            for name, each in pod_sets(workload).items()
        }
    )


class QuotaAuditor:
    def __init__(self, seconds_in_flight):
        """Kubernetes cannot make the creation of a pod depend on another object. So a pod is
        excused for this many seconds after someone other than Muster has taken its quota away.
        """
        self._seconds_in_flight = seconds_in_flight
        self._audited = 0
        self._jobs, self._workloads = {}, {}
        self._ended = set()
        """The names of the jobs that have ended or been deleted."""
        self._live_pods = defaultdict(dict)
        self._taken_away = {}
        """For each job, the time at which someone else last took its quota."""

    def go_through(self, history):
        """Check the changes that have happened since the previous call."""
        news, self._audited = history[self._audited :], len(history)
        for change in news:
            found = change.latest
            if change.kind in KINDS:
                self._jobs[uid_of(found)] = change.new and not is_deleting(found) and found
                if not self._is_unfinished(uid_of(found)):
                    self._ended.add(name_of(found))
            elif self._is_queued(owner_of(found)):
                if change.kind == "Pod":
                    self._pod_changed(change)
                elif change.kind == "Workload":
                    self._workload_changed(change)

    def check_at_rest(self):
        for uid, workload in self._workloads.items():
            if self._is_queued(uid) and workload and has_quota(workload) and is_active(workload):
                needed = self._is_unfinished(uid) or self._live_pods[uid]
                require(needed, "quota held after the end", name_of(workload))
                self._check_not_waiting(workload)

    def _is_queued(self, uid):
        return self._jobs.get(uid) and label(self._jobs[uid], QUEUE)

    def _is_unfinished(self, uid):
        job = self._jobs[uid]
        return job and not holds(job, "Succeeded") and not holds(job, "Failed")

    def _in_use(self, uid):
        return Counter(label(pod, labels.REPLICA_TYPE) for pod in self._live_pods[uid].values())

    def _pod_changed(self, change):
        pod, uid = change.latest, owner_of(change.latest)
        forced = pod["metadata"].get("deletionGracePeriodSeconds") == 0
        if not change.new or has_ended(pod) or forced:
            self._live_pods[uid].pop(uid_of(pod), None)
        elif not change.old:
            self._live_pods[uid][uid_of(pod)] = pod
            if uid not in self._taken_away or self._is_long_after(change, self._taken_away[uid]):
                self._check_new_pod(pod, self._workloads.get(uid))

    def _is_long_after(self, change, time):
        return change.time > time + self._seconds_in_flight

    def _check_new_pod(self, pod, workload):
        role, in_use = label(pod, labels.REPLICA_TYPE), self._in_use(owner_of(pod))
        figures = f"{name_of(pod)} makes {in_use[role]}, of {room(workload)[role]} admitted"
        require(in_use[role] <= room(workload)[role], "pod without quota", figures)
        counted = requests(pod_sets(workload)[role]["template"]["spec"])
        require(requests(pod["spec"]) <= counted, "pod without quota", f"{name_of(pod)} is larger")

    def _workload_changed(self, change):
        workload, uid = change.latest, owner_of(change.latest)
        self._workloads[uid] = change.new
        # A real server's history has no actors. There, only Muster changes its Workloads' room.
        by_muster = (
            change.actor == "operator" if change.actor else change.new and is_musters(workload)
        )
        if lost := room(change.old) - room(change.new):
            if by_muster:
                beyond = (self._in_use(uid) - room(change.new)).keys() & lost.keys()
                require(not beyond, "quota returned early", f"{name_of(workload)} has live pods")
            else:
                self._taken_away[uid] = change.time
        # Without an admission gate, Kueue's own Workload is admitted before Muster can hold it.
        if change.new and has_quota(workload) and is_musters(workload):
            self._check_not_waiting(workload)

    def _check_not_waiting(self, workload):
        for dependency in (
            self._jobs[owner_of(workload)]["spec"].get("runPolicy", {}).get("runAfter", [])
        ):
            detail = f"{name_of(workload)} has quota before {dependency['name']} has ended"
            require(dependency["name"] in self._ended, "quota held while waiting", detail)
