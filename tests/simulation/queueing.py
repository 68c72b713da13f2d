"""A simulation in which Kueue queues every job, in one queue whose quota is a number of pods."""

from dataclasses import dataclass

from muster.kinds.registry import KINDS
from tests.simulation import steps
from tests.simulation.invariants import Auditor
from tests.simulation.simulation import Simulation, Story
from tests.support.kueue.audit import QuotaAuditor
from tests.support.kueue.in_memory import KueueInMemory
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON, Setup
from tests.support.kueue.stand_in import webhooks
from tests.support.kueue.stand_in.workloads import has_quota, holds, is_active, status_of
from tests.support.store import name_of, owner_of

LATENCY_SECONDS = 0.02
# Between reading a Workload and creating a pod come a status write and the Services, and each of
# these three may be slow.
SECONDS_IN_FLIGHT = 25


@dataclass(frozen=True)
class QueuedStory(Story):
    setup: Setup = AS_SHIPPED
    quota: int = 2
    has_check: bool = False
    """True if the queue has an admission check, which takes two seconds to pass."""


class QueueAuditor(Auditor):
    def __init__(self, events_expire=False):
        super().__init__(events_expire)
        self._quota = QuotaAuditor(SECONDS_IN_FLIGHT)
        self._seen = 0

    def go_through(self, history):
        self._quota.go_through(history)
        for position in range(self._seen, len(history)):
            if _takes_admission(change := history[position]):
                super().go_through(history[:position])
                # As after an edit, the job may replace its pods without counting a retry.
                self.jobs[owner_of(change.old)].edited = True
        self._seen = len(history)
        super().go_through(history)

    def check_the_end(self, store):
        self._quota.check_at_rest()
        super().check_the_end(store)


def _takes_admission(change):
    if change.kind != "Workload" or not change.old or not owner_of(change.old):
        return False
    return not change.new or holds(change.new, "Evicted") or not is_active(change.new)


class QueuedSimulation(Simulation):
    def __init__(self, story, log):
        super().__init__(story, log, auditor=QueueAuditor)
        self.kueue = KueueInMemory(self.store, self.timeline.now)
        self._is_due, self._wake_time, self._outages = False, None, 0
        self._start_kueue(story.setup)
        self._add("ResourceFlavor", "any", spec={"nodeLabels": {"flavor": "any"}})
        self._add("WorkloadPriorityClass", "high", value=5)
        self._add("LocalQueue", "team", spec={"clusterQueue": "team"})
        spec = {"preemption": {"withinClusterQueue": "LowerPriority"}, **_quota_of(story.quota)}
        if story.has_check:
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": "check"}]}
        self._add("ClusterQueue", "team", spec=spec)
        self.store.listeners.append(self._changed)

    def take_step(self, name, *arguments):
        if hasattr(steps, name):
            super().take_step(name, *arguments)
        else:
            getattr(self, name)(*arguments)

    def _calm_down(self):
        """The quota rises only as far as the largest job needs, so a deadlock stays one."""
        super()._calm_down()
        largest = max(map(size_of, self.store.list(*KINDS)), default=0)
        self._edit_queue(_quota_of(max(largest, self.story.quota)))

    # What a story can do, beside the functions of `steps`

    def preempt(self, pods, seconds):
        """Something more important than any job takes this much of the quota for a while."""
        pod_set = {"name": "main", "count": pods, "template": {"spec": {"containers": []}}}
        name = f"urgent-{self.store.version}"
        self._add("Workload", name, spec={"queueName": "team", "priority": 9, "podSets": [pod_set]})
        self.timeline.call_later(seconds, self.store.delete, "user", "Workload", name)

    def deactivate(self, which, seconds):
        for name in self._pick_workload(which):
            self._set_active(name, False)
            self.timeline.call_later(seconds, self._set_active, name, True)

    def delete_workload(self, which):
        for name in self._pick_workload(which):
            self.store.delete("user", "Workload", name)

    def drain(self, seconds):
        self._edit_queue({"stopPolicy": "HoldAndDrain"})
        self.timeline.call_later(seconds, self._edit_queue, {"stopPolicy": "None"})

    def stop_kueue(self, seconds):
        self._outages += 1
        self.kueue.stop()
        self.timeline.call_later(seconds, self._end_outage)

    def switch_integrations(self):
        if not self._outages:
            self._start_kueue(AS_SHIPPED if self.kueue.setup.integrations else INTEGRATIONS_ON)

    def lag_workloads(self, seconds, drop):
        self.operators.leader.wire.hold("Workload", seconds, drop)

    def delay_workloads(self, seconds):
        self.operators.leader.wire.delays["Workload"] = seconds

    # Kueue

    def _start_kueue(self, setup):
        self.kueue.start(setup)
        review = self.store.webhook

        def for_patient_users(actor, old, new):
            """A user would try again until Kueue is back, so only the operator meets an outage."""
            was_up, self.kueue.is_up = self.kueue.is_up, self.kueue.is_up or actor != "operator"
            try:
                return review(actor, old, new)
            finally:
                self.kueue.is_up = was_up

        self.store.webhook = for_patient_users
        self._act_soon()

    def _end_outage(self):
        self._outages -= 1
        if not self._outages:
            self._start_kueue(self.kueue.setup)

    def _changed(self, change):
        if change.kind != "Pod" and change.kind in (*webhooks.INTERCEPTED, "ClusterQueue"):
            self._act_soon()
        if change.kind == "Workload" and change.new and _awaits_check(change.new):
            self.timeline.call_later(2, self._pass_check, name_of(change.new))

    def _act_soon(self):
        if not self._is_due:
            self._is_due = True
            self.timeline.call_later(self.timeline.about(LATENCY_SECONDS, "kueue"), self._act)

    def _act(self):
        self._is_due = False
        self.kueue.act()
        if (time := self.kueue.wake_time) and time != self._wake_time:
            self.timeline.call_later((time - self.timeline.now()).total_seconds(), self._act_soon)
        self._wake_time = time

    def _pass_check(self, name):
        if (workload := self.store.get("Workload", name)) and _awaits_check(workload):
            checks = [each | {"state": "Ready"} for each in workload["status"]["admissionChecks"]]
            self.store.patch("kueue", "Workload", name, {"status": {"admissionChecks": checks}})

    def _add(self, kind, name, **fields):
        self.store.create("user", {"kind": kind, "metadata": {"name": name}} | fields)

    def _edit_queue(self, spec):
        self.store.patch("user", "ClusterQueue", "team", {"spec": spec})

    def _pick_workload(self, which):
        names = [name_of(each) for each in self.store.list("Workload") if owner_of(each)]
        return [names[which % len(names)]] if names else []

    def _set_active(self, name, active):
        if self.store.get("Workload", name):
            self.store.patch("user", "Workload", name, {"spec": {"active": active}})


def size_of(job):
    if field := KINDS[job["kind"]].roles_field:
        return sum(role["replicas"] for role in job["spec"][field].values())
    return job["spec"].get("parallelism", 1)


def _quota_of(pods):
    offer = {"name": "any", "resources": [{"name": "pods", "nominalQuota": pods}]}
    return {"resourceGroups": [{"coveredResources": ["pods"], "flavors": [offer]}]}


def _awaits_check(workload):
    is_open = any(c["state"] == "Pending" for c in status_of(workload).get("admissionChecks", []))
    return is_open and has_quota(workload) and not holds(workload, "Evicted")
