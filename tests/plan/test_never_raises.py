"""`plan` has an answer for every job, whatever has happened to its spec, status, pods and reports.

Each seed tells one random story. Set `MUSTER_PLAN_STORIES` for a longer search.
"""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, cycle
from random import Random

import msgspec
import pytest

from muster.api import labels
from muster.api.dependencies import DependencyStatus
from muster.api.objects import OwnedObject, StoredJob
from muster.api.pods import Pod
from muster.api.settings import Settings
from muster.api.supervision import Exit, Farewell, Report
from muster.kinds.registry import KINDS
from muster.model.reading import read_job
from muster.plan.actions import Create, Delete, RemoveFinalizer, Stop
from muster.plan.observed import CreateError, KillingEvents, Observed, Supervisors
from muster.plan.reconcile import plan
from tests.support.damage import ODD_NUMBERS, ODD_TEXTS, ODD_TIMES, damaged
from tests.support.jobs import batch_job, indexed_job, manifest, role, tf_job
from tests.support.kubelet import Kubelet

STORIES = int(os.environ.get("MUSTER_PLAN_STORIES", "25"))
STEPS = 30
LONG = 2**63 - 1

ROLES = {
    "TFJob": ["Worker", "Chief", "PS", "Evaluator", "Other"],
    "PyTorchJob": ["Worker", "Master"],
    "XGBoostJob": ["Master", "Worker"],
    "JAXJob": ["Worker"],
    "PaddleJob": ["Worker", "Master"],
    "MPIJob": ["Launcher", "Worker"],
    "MXJob": ["Scheduler", "Worker", "Server"],
}
RULES = [
    {"exitCodes": [1], "action": "Retry", "avoidNode": True},
    {"exitCodes": [42], "action": "Fail"},
    {"reasons": ["OOMKilled", "Disrupted", "NodeLost"], "action": "RetryFree"},
]
POLICY = {
    "backoffLimit": [0, 2, 50],
    "restartScope": ["Group"],
    "serviceScope": ["Group"],
    "cleanPodPolicy": ["None", "Running", "All"],
    "ttlSecondsAfterFinished": [0, 2**31 - 1],
    "activeDeadlineSeconds": [3000, LONG],
    "startupDeadlineSeconds": [3000, LONG],
    "stallTimeoutSeconds": [60, LONG],
    "nodeLostSeconds": [0, 60, LONG],
    "sidecarGraceSeconds": [0, 60, LONG],
    "failureRules": [RULES, RULES[:1], RULES[2:]],
    "successRules": [[{"role": "Worker", "count": 2}], [{"role": "Worker"}]],
    "schedulingPolicy": [{"minAvailable": 1}],
    "runAfter": [[{"name": "earlier"}]],
}
KINDS_OWN = {
    "TFJob": {"enableDynamicWorker": [True], "successPolicy": ["AllWorkers"]},
    "PyTorchJob": {"elasticPolicy": [{"minReplicas": 1, "maxReplicas": 4}]},
    "MXJob": {"jobMode": ["MXTrain"]},
    "BatchJob": {
        "podReplacementPolicy": ["Failed"],
        "podFailurePolicy": [
            {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
        ],
    },
}
BATCH_SHAPES = [
    {"completions": 3, "parallelism": 2},
    {"parallelism": 2},
    {"completions": 3, "parallelism": 3, "completionMode": "Indexed"},
    {"completions": 4, "parallelism": 2, "completionMode": "Indexed", "backoffLimitPerIndex": 0},
    {"completions": 1, "completionMode": "Indexed", "backoffLimitPerIndex": 0},
]
POD_REASONS = ["Evicted", "DeadlineExceeded", "Terminated", "OutOfcpu", "SysctlForbidden", "", "?"]
EXITS = [
    *[(0, "Completed"), (1, "Error")] * 3,
    *[(42, "Error"), (-1, ""), (137, "OOMKilled"), (0, "OOMKilled"), (128, "StartError")],
    *[(255, "Unknown"), (137, "ContainerStatusUnknown")],
]
SUPERVISED_POLICY = {
    "inPlaceRestarts": [0, 1, 2**31 - 1],
    "restartScope": ["Replica"],
    "supervise": [False],
}
FAREWELL = "muster-supervisor: "
ODD_MESSAGES = [
    *["", "", "Traceback\n" * 400, "exec: /bin/sh: no such file or directory", "\x00\n²"],
    *[FAREWELL + each for each in ("null", "[" * 3000, '{"report":{"attempt":-1}}', '"\\ud800"')],
    FAREWELL + '{"later":' + "[" * 4000,
]


def some_of(random, choices, share):
    return {key: random.choice(each) for key, each in choices.items() if random.random() < share}


def random_job(random, kind):
    def random_role(replicas):
        extras = {"sidecars": [["proxy"]], "livenessProbe": [{"grpc": {"port": 80}}]}
        policy = random.choice([None, "Never", "OnFailure", "OnFailure", "Always", "ExitCode"])
        return role(replicas, policy, **some_of(random, extras, 0.2))

    policy, own = some_of(random, POLICY, 0.2), some_of(random, KINDS_OWN.get(kind, {}), 0.3)
    if kind == "BatchJob":
        own |= random.choice(BATCH_SHAPES)
        policy.pop("successRules", None)
        restart = random.choice(["Never", "OnFailure"])
        return batch_job(restart=restart, worker=random_role(1), runPolicy=policy, **own)
    first, *others = ROLES[kind]
    names = [first, *(name for name in others if random.random() < 0.7)]
    roles = {name: random_role(random.randint(1, 3) if name == "Worker" else 1) for name in names}
    return manifest(kind, spec=own, **roles, **policy)


class Story:
    """One job and its objects. Actions are carried out only sometimes, as after a crash."""

    def __init__(self, kind, seed):
        self.random, self.kind = Random(f"{kind} {seed}"), kind
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.uids = map(str, count(1))
        self.job = self.random_job() | {"status": {}}
        self.job["metadata"] |= self.identity()
        self.statuses = [{}]
        self.pods, self.objects, self.unready, self.create_error = {}, {}, {}, None
        self.orders, self.events = {}, []
        gang = self.random.choice(["", "", "", "volcano", "scheduler-plugins"])
        self.settings = Settings(gang_scheduler=gang)
        self.kubelet = Kubelet(lambda pod, status: pod["status"].update(status), self.timestamp)

    def random_job(self):
        return random_job(self.random, self.kind)

    def timestamp(self):
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    def identity(self):
        uid = next(self.uids)
        return {"namespace": "n", "uid": uid, "creationTimestamp": self.timestamp()}

    def tell(self):
        on_job = [self.edit, self.damage_status, self.damage_status, self.wait, self.upset_cluster]
        on_pod = [self.start, self.exit, self.exit, self.exit, self.disrupt, self.damage_pod]
        for _ in range(STEPS):
            self.reconcile()
            for pod in self.pods.values():
                if pod["status"]["phase"] == "Pending" and self.random.random() < 0.6:
                    self.start(pod)
            for _ in range(self.random.randint(0, 2)):
                if self.pods and self.random.random() < 0.5:
                    self.random.choice(on_pod)(self.random.choice(list(self.pods.values())))
                else:
                    self.random.choice(on_job)()

    # The operator

    def reconcile(self):
        stored = msgspec.json.decode(msgspec.json.encode(self.job), type=StoredJob)
        job = read_job(KINDS[self.kind], stored, self.settings)
        observed = self.observed(job)
        decided = plan(job, observed, self.now)
        if decided.needs_killing_events:
            stopped = {
                (pod.metadata.uid, each.name): self.random.choice([None, self.now])
                for pod in observed.pods
                for each in pod.all_containers
                if self.random.random() < 0.3
            }
            decided = plan(job, replace(observed, killing_events=KillingEvents(stopped)), self.now)
        assert decided.wake_time is None or decided.wake_time > self.now
        self.orders = decided.orders
        self.events += decided.events
        if decided.status:
            self.statuses.append(msgspec.json.decode(msgspec.json.encode(decided.status.to_json())))
            self.job["status"] = self.statuses[-1]
            if decided.status.ending and self.random.random() < 0.7:
                self.job["status"] = self.statuses[-2]  # Most of the code needs an unfinished job.
        for action in decided.actions[:20] if self.random.random() < 0.9 else ():
            self.carry_out(action)

    def observed(self, job):
        pods = [msgspec.convert(each, Pod) for each in self.pods.values()]
        result = self.random.choice(["", "Succeeded", "Succeeded", "Succeeded", "Failed"])
        earlier = DependencyStatus("earlier", "BatchJob", "muster.dev/v1", "0", result=result)
        return Observed(
            pods=[pod for pod in pods if not pod.finalized],
            finalized={pod.metadata.name: pod for pod in pods if pod.finalized},
            objects=self.objects,
            unready_nodes=self.unready,
            nodes_shutting_down=[node for node in self.unready if node == "a"],
            create_error=self.create_error,
            dependencies=dict.fromkeys(job.policy.run_after, earlier),
        )

    def carry_out(self, action):
        match action:
            case Create():
                body = action.build()
                body = body | {"metadata": body["metadata"] | self.identity()}
                if body["kind"] == "Pod":
                    self.pods.setdefault(action.ref[1], body | {"status": {"phase": "Pending"}})
                else:
                    admitted = body | {"status": {"phase": "Inqueue"}}
                    self.objects[action.ref] = msgspec.convert(admitted, OwnedObject)
            case Delete("Pod", target) if target.name in self.pods:
                self.delete(self.pods[target.name])
                if self.random.random() < 0.8:
                    del self.pods[target.name]
            case Delete(kind, target):
                self.objects.pop((kind, target.name), None)
            case Stop(target) if target.name in self.pods:
                self.pods[target.name]["spec"]["activeDeadlineSeconds"] = 1
            case RemoveFinalizer(target) if target.name in self.pods:
                self.pods[target.name]["metadata"]["finalizers"] = []

    # What happens to the job

    def edit(self):
        random, spec = self.random, self.job["spec"]
        match random.randrange(6):
            case 0:
                self.job["spec"] = self.random_job()["spec"]
            case 1:
                self.job["spec"] = damaged(random, spec, numbers=(-1, 0, 1, 2, 7))
            case 2:
                self.job["metadata"]["annotations"] = {labels.RESTART: next(self.uids)}
            case 3:
                spec.setdefault("runPolicy", {})["suspend"] = random.random() < 0.3
            case _ if roles := spec.get(KINDS[self.kind].roles_field):
                random.choice(list(roles.values()))["replicas"] = random.choice([0, 1, 1, 2, 4])
            case _:
                spec[random.choice(["parallelism", "completions"])] = random.randrange(4)

    def damage_status(self):
        random, status = self.random, self.job["status"]
        other = random.choice(self.statuses)
        mixed = {key: random.choice([status, status, other]).get(key) for key in status | other}
        mixed = {key: value for key, value in mixed.items() if value is not None}
        lost = {key: value for key, value in status.items() if random.random() < 0.7}
        self.job["status"] = random.choice([mixed, lost, *[damaged(random, status)] * 2])

    def wait(self):
        self.now += timedelta(seconds=self.random.choice([1, 3, 70, 70, 700, 4000]))

    def upset_cluster(self):
        random = self.random
        self.unready = {node: self.now for node in "ab" if random.random() < 0.3}
        ref = ("Pod", random.choice([*self.pods, "j-0", "j-worker-0"]))
        words, permanent = random.choice(["no", "exceeded quota"]), random.random() < 0.3
        self.create_error = random.choice([None, CreateError(ref, words, self.now, 1, permanent)])

    # What happens to a pod

    def start(self, pod):
        pod["spec"].setdefault("nodeName", self.random.choice("abc"))
        self.kubelet.start(pod)

    def exit(self, pod):
        random = self.random
        code, reason = random.choice(EXITS)
        details = some_of(
            random, dict.fromkeys(["startedAt", "finishedAt"], (None, *ODD_TIMES)), 0.1
        )
        if (steps := pod["spec"].get("initContainers")) and random.random() < 0.3:
            end = {"exitCode": code, "reason": reason, "finishedAt": self.timestamp()} | details
            which, phase = random.choice([("state", "Failed"), ("lastState", "Pending")])
            step = {"name": steps[0]["name"], which: {"terminated": end}}
            step["restartCount"] = random.randrange(3)
            self.kubelet.report(pod, phase=phase, initContainerStatuses=[step])
        else:
            name = random.choice(pod["spec"]["containers"])["name"]
            self.kubelet.exit(pod, code, name, reason=reason, **details)
            if pod["status"]["phase"] == "Running" and random.random() < 0.5:
                self.start(pod)

    def disrupt(self, pod):
        match self.random.randrange(5):
            case 0:
                self.kubelet.mark_disrupted(pod, "EvictionByEvictionAPI")
                self.delete(pod)
            case 1:
                self.delete(pod)
            case 2:
                self.kubelet.stop(pod, 143, phase="Failed", reason=self.random.choice(POD_REASONS))
            case 3:
                pod["status"] = {"phase": "Failed", "reason": self.random.choice(POD_REASONS)}
            case 4:
                del self.pods[pod["metadata"]["name"]]

    def delete(self, pod):
        grace = self.random.choice([0, 30, 30, 2**31 - 1])
        deadline = f"{self.now + timedelta(seconds=grace):%Y-%m-%dT%H:%M:%SZ}"
        pod["metadata"] |= {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}

    def damage_pod(self, pod):
        """The operator sees the damage once, since the played kubelet needs a sound status."""
        random, name = self.random, pod["metadata"]["name"]
        odd = pod | {"status": damaged(random, damaged(random, pod["status"]))}
        if random.random() < 0.3:
            marks = {key: pod["metadata"].get(key, {}) for key in ("labels", "annotations")}
            odd["metadata"] = pod["metadata"] | damaged(random, marks)
        if random.random() < 0.2:
            odd["status"]["phase"] = random.choice(["Unknown", "Succeeded", "Failed", "Running"])
        self.pods[name] = odd
        self.reconcile()
        if name in self.pods:
            self.pods[name] = pod


class SupervisedStory(Story):
    """Its supervisors mostly obey, so that restarts in place get far enough to be damaged."""

    def __init__(self, kind, seed):
        super().__init__(kind, seed)
        self.settings = replace(self.settings, supervisor_url="http://muster")
        self.reports, self.listening_since = {}, self.now

    def random_job(self):
        job, random = super().random_job(), self.random
        spec = job["spec"]
        spec["runPolicy"] = {"supervise": True, "restartScope": "Group", "backoffLimit": 50} | (
            spec.get("runPolicy", {}) | some_of(random, SUPERVISED_POLICY, 0.2)
        )
        if self.kind == "BatchJob" and random.random() < 0.7:
            spec.pop("backoffLimitPerIndex", None)
            spec |= {"completions": 3, "parallelism": 3, "completionMode": "Indexed"}
        for each in spec.get(KINDS[self.kind].roles_field, {"": spec}).values():
            main = each["template"]["spec"]["containers"][0]
            main |= some_of(random, {"command": [["train"]]}, 0.95)
            main |= some_of(random, {"readinessProbe": [{"grpc": {"port": 80}}]}, 0.1)
            if random.random() < 0.8:
                main.pop("livenessProbe", None)
        return job

    def reconcile(self):
        """A restart in place takes several rounds, and the story's mishaps come between them."""
        for _ in range(self.random.randint(1, 2)):
            for pod in self.pods.values():
                if order := self.orders.get(uid := pod["metadata"]["uid"]):
                    self.reports[uid] = self.answer(order, self.reports.get(uid))
            super().reconcile()

    def observed(self, job):
        supervisors = Supervisors(self.reports, self.listening_since)
        return replace(super().observed(job), supervisors=supervisors)

    def answer(self, order, before):
        now, chance = self.now.timestamp(), self.random.random()
        if chance < 0.03:
            return self.odd_report()
        if chance < 0.08:
            return Report(order.attempt, "stopped", now, Exit(self.random.choice([1, 137]), now))
        if before and before.attempt == order.attempt and (before.exit or order.verb == "run"):
            return before
        if order.verb == "run":
            return Report(order.attempt, "running", now)
        return Report(order.attempt, "stopped", now, Exit(143, now, ordered=True))

    def odd_report(self):
        """Any report that the endpoint would take."""
        random = self.random
        attempts = [0, 1, 2, 3, 10**9 - 1]
        times = [0, 1e9, self.now.timestamp(), self.now.timestamp() + 4000.5, 2e11 - 1]
        exit_ = Exit(
            random.choice([0, 1, 42, 128, 137, 255]),
            random.choice(times),
            random.choice(["Completed", "Error", "OOMKilled", "StartError"]),
            ordered=random.random() < 0.5,
            message=random.choice(ODD_MESSAGES),
        )
        state = random.choice(["running", "stopping", "stopped"])
        began = random.choice([None, *times])
        return Report(random.choice(attempts), state, began, random.choice([None, exit_, exit_]))

    def exit(self, pod):
        super().exit(pod)
        random = self.random
        farewell = Farewell(random.choice([None, self.odd_report()]), random.choice(["", "", "no"]))
        line = f"{FAREWELL}{msgspec.json.encode(farewell).decode()}\n"
        for container in pod["status"].get("containerStatuses", []):
            for state in (container["state"], container.get("lastState", {})):
                if "terminated" in state:
                    start = random.choice(["", line, line, line[: random.randrange(len(line))]])
                    state["terminated"]["message"] = start + random.choice(ODD_MESSAGES)

    def edit(self):
        if self.random.random() < 0.6:
            return super().edit()
        asked = self.random.choice(["", labels.NEW_PODS]) + next(self.uids)
        self.job["metadata"]["annotations"] = {labels.RESTART: asked}
        return None

    def damage_status(self):
        random, tracking = self.random, self.job["status"].get("tracking", {})
        if random.random() < 0.4:
            return super().damage_status()
        earlier = [each.get("tracking", {}).get("inPlace") for each in self.statuses]
        in_place = random.choice([each for each in earlier if each] or [{}])
        odd = {
            "stopTime": [self.timestamp(), *ODD_TIMES],
            "startTimes": [{role: time} for role in ("Worker", "Nobody") for time in ODD_TIMES],
            "kept": [{"Worker": {stamps: text}} for stamps in ("0.0", "?") for text in ODD_TEXTS],
            "restarts": ODD_NUMBERS,
            "streak": ODD_NUMBERS,
            "confirmed": [True, False],
        }
        in_place = random.choice([damaged(random, in_place), in_place | some_of(random, odd, 0.3)])
        self.job["status"] = self.job["status"] | {"tracking": tracking | {"inPlace": in_place}}
        return None

    def upset_cluster(self):
        super().upset_cluster()
        if self.random.random() < 0.5:  # Another operator takes over.
            self.reports, self.orders = {}, {}
            self.listening_since = self.random.choice([self.now, self.now, self.now, None])


def tell(sort, kind, seed):
    story = sort(kind, seed)
    try:
        story.tell()
    except Exception as error:
        error.add_note(f"This happened in {sort.__name__}({kind!r}, {seed}).")
        raise
    return story


@pytest.mark.timeout(300 + STORIES)
@pytest.mark.parametrize("kind", [*ROLES, "BatchJob"])
def test_plan_never_raises(kind):
    for seed in range(STORIES):
        tell(Story, kind, seed)


@pytest.mark.timeout(300 + STORIES)
def test_plan_never_raises_for_a_supervised_job():
    kinds = zip(cycle([*ROLES, "BatchJob"]), range(2 * STORIES))
    events = [each for kind, seed in kinds for each in tell(SupervisedStory, kind, seed).events]
    assert any(", in place" in each.message for each in events)


def test_an_indexed_job_whose_failures_are_lost_still_ends(paper):
    job = paper.submit(indexed_job(completions=2, parallelism=2, backoffLimitPerIndex=0))
    paper.run_all(job)
    paper.exit(job.pod("0"), code=1)
    paper.patch(job.kind, job.name, {"status": {"failures": None}}, "status")

    paper.exit(job.pod("1"))
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.status.message == "index 0 failed, and the rest have ended"


def test_a_job_that_is_scaled_below_its_success_rule_after_a_tolerated_failure_says_so(paper):
    rules = [{"role": "Worker", "count": 2}]
    job = paper.submit(tf_job(Worker=3, enableDynamicWorker=True, successRules=rules))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))
    paper.exit(job.pod("worker-2"), code=1)

    job.scale(Worker=1)
    assert (job.status.ending, job.status.reason) == (None, "InvalidSpec")
    job.scale(Worker=3)
    paper.exit(job.pod("worker-1"))
    assert job.state == ("Succeeded", "Completed")
