"""The same exits give the same result, whether or not a job is supervised.

Each seed makes one job and one list of faults, and tells that story twice on paper. Set
`MUSTER_SAME_RESULT_STORIES` for a longer search.
"""

import os
from contextlib import closing
from functools import partial
from random import Random

import pytest

from muster.api import labels
from muster.kinds.registry import KINDS
from tests.plan.supervision.jobs import trains
from tests.support.jobs import indexed_job, manifest
from tests.support.logs import BAD_SAMPLE, LOST_PEER, raised
from tests.support.supervised_world import SupervisedWorld

STORIES = int(os.environ.get("MUSTER_SAME_RESULT_STORIES", "20"))
NODE_LOST_SECONDS = 20

ROLES = {
    "TFJob": [["Chief", "PS"], [], ["Chief", "Evaluator"]],
    "PyTorchJob": [["Master"], []],
    "XGBoostJob": [["Master"]],
    "JAXJob": [[]],
    "PaddleJob": [[], ["Master"]],
    "MPIJob": [["Launcher"]],
    "MXJob": [["Scheduler", "Server"]],
}
"""Beside Worker."""
RULES = [
    {"exitCodes": [42], "action": "Fail"},
    {"exitCodes": [143], "action": "Fail"},
    {"exitCodes": [1], "action": "Retry", "avoidNode": True},
    {"exitCodes": [137], "action": "RetryFree", "avoidNode": True},
    {"reasons": ["OOMKilled"], "action": "RetryFree"},
    {"reasons": ["Disrupted", "NodeLost"], "action": "Retry"},
    {"logContains": ["bad sample"], "action": "RetryFree", "avoidNode": True},
]


def random_job(random):
    kind = random.choice([*ROLES, "BatchJob"])
    policy = {
        "restartScope": random.choice(["Group"] * 5 + ["Replica"]),
        "nodeLostSeconds": NODE_LOST_SECONDS,
        "failureRules": random.sample(RULES, random.choice([0, 1, 2, 3])),
        "inPlaceRestarts": random.choice([0, 1, 3, 3, 9, 9, 9]),
    }
    limit, workers = random.choice([0, 1, 2, 3, 9, 9, 9, 9]), random.randint(1, 3)
    if kind == "BatchJob":
        size = {"completions": workers + 1, "parallelism": workers + 1, "backoffLimit": limit}
        restart = random.choice(["Never", "OnFailure"])
        return indexed_job(restart=restart, worker=trains(), runPolicy=policy, **size)
    policies = ["OnFailure"] * 5 + ["ExitCode"] * 2 + ["Never"]
    counts = dict.fromkeys(random.choice(ROLES[kind]), 1) | {"Worker": workers}
    restart = random.choice(policies)
    roles = {
        name: trains(count, restart if random.random() < 0.8 else random.choice(policies))
        for name, count in counts.items()
    }
    own = {"jobMode": "MXTrain"} if kind == "MXJob" else {}
    return manifest(kind, backoffLimit=limit, **roles, **policy, **own)


class Story:
    """Its choices depend only on the seed, and on which replicas are running."""

    def __init__(self, world, seed, supervise):
        self.world, self.random = world, Random(seed)
        self.nodes = {}
        self.results = []
        world.code_on_sigterm = self.random.choice([143, 143, 0, 1, 137])
        job = random_job(self.random)
        job["spec"]["runPolicy"]["supervise"] = supervise
        self.job = world.submit(job)

    def tell(self):
        faults = [self.crash] * 5 + [self.memory_kill, self.evict, self.delete, self.shut_down]
        faults += [self.lose_node, self.suspend, self.restart, self.race, self.succeed]
        faults += [self.crash_together, self.crash_beside_an_eviction, self.interrupt_a_stop]
        faults += [self.raise_and_exit_last] * 2
        for _ in range(self.random.randint(2, 6)):
            self.start_everything()
            self.world.pass_time(self.random.choice([2, 2, 2, 90, 700]))
            if self.job.status.ending:
                return
            fault, running = self.random.choice(faults), self.running_pods()
            fault(*self.random.sample(running, len(running)))
            self.note(fault.__name__)
        self.start_everything()
        self.world.pass_time(2)
        if not self.job.status.ending:
            self.world.exit(*self.running_pods())
        self.note("all succeed")

    def note(self, what):
        status, now = self.job.status, self.world.now()
        tracking = status.tracking
        failures = [
            (each.role, each.index, each.attempt, each.reason, each.exit_code, each.rule, each.time)
            for each in status.failures
        ]
        self.results.append(
            {
                "after": what,
                "verdict": status.ending and (status.ending, status.reason, status.message),
                "retries": status.retries,
                "disruptions": status.disruptions,
                "succeeded": getattr(status, "succeeded", None),
                "failed": getattr(status, "failed", None),
                "attempt": tracking.attempt,
                "delay": tracking.retry_time and (tracking.retry_time - now).total_seconds(),
                "avoided": len(tracking.avoided_nodes),
                "failures": failures,
                "cause": status.last_failure,
            }
        )

    def running_pods(self):
        return [self.job.pod(name) for name in self.job.pods(phase="Running")]

    def start_everything(self):
        """A replica comes back to its node, as a kept pod would, unless that is lost or avoided."""
        world, job = self.world, self.job
        for _ in range(5):
            if due := job.status.tracking.retry_time:
                world.pass_time(max((due - world.now()).total_seconds(), 0))
            for name, pod in job.owned("Pod").items():
                if pod["status"]["phase"] == "Pending":
                    if self.nodes.get(name) in (None, *job.status.tracking.avoided_nodes):
                        self.nodes[name] = f"{name}-{len(self.results)}"
                    world.run(pod, node=self.nodes[name])
                elif "waiting" in pod["status"]["containerStatuses"][0]["state"]:
                    world.run(pod, node=pod["spec"]["nodeName"])
            if not (job.pods(phase="Pending") or job.status.tracking.retry_time):
                return

    # Each fault is given the running pods, in a random order.

    def crash(self, pod, *_):
        self.world.exit(pod, code=self.random.choice([1, 1, 137, 137, 139, 42]))

    def memory_kill(self, pod, *_):
        self.world.exit(pod, code=137, reason="OOMKilled")

    def succeed(self, pod, *_):
        self.world.exit(pod)

    def evict(self, pod, *_):
        self.world.evict(pod)

    def delete(self, pod, *_):
        self.world.delete_pod(pod)

    def shut_down(self, pod, *_):
        self.world.shut_node_down(pod)

    def lose_node(self, pod, *peers):
        node, world = pod["spec"]["nodeName"], self.world
        world.silence_node(node)
        if peers and self.random.random() < 0.5:
            world.pass_time(3)
            self.crash(peers[0])
            world.pass_time(NODE_LOST_SECONDS - 3)
        else:
            world.pass_time(NODE_LOST_SECONDS)
        self.nodes = {name: each for name, each in self.nodes.items() if each != node}

    def suspend(self, *_):
        field = KINDS[self.job.kind].roles_field
        for suspend in (True, False):
            self.job.edit(**{"runPolicy": {"suspend": suspend}} if field else {"suspend": suspend})

    def restart(self, *_):
        asked = f"{self.random.choice(['', '', labels.NEW_PODS])}{len(self.results)}"
        marks = {"metadata": {"annotations": {labels.RESTART: asked}}}
        self.world.patch(self.job.kind, self.job.name, marks)
        self.world.settle()

    def race(self, *pods):
        """The leader succeeds a second before a peer crashes, in that second, or a second after."""
        leader = min(pods, key=lambda pod: pod["metadata"]["name"])
        leader_ago, peer_ago = self.random.choice([(1, 0), (0, 0), (0, 1)])
        with self.world.one_step():
            self.world.exit(leader, ago=leader_ago)
            for peer in [pod for pod in pods if pod is not leader][:1]:
                self.world.exit(peer, code=137, ago=peer_ago)

    def crash_together(self, *pods):
        with self.world.one_step():
            for pod in pods[:2]:
                self.crash(pod)

    def raise_and_exit_last(self, pod, *peers):
        """The culprit's error comes before or after a peer's exit, and its own exit later still."""
        world = self.world
        steps = [partial(world.prints, pod, raised(BAD_SAMPLE))]
        for peer in peers[:1]:
            world.prints(peer, raised(LOST_PEER))
            steps.insert(self.random.choice([0, 1]), partial(world.exit, peer, code=1))
        attempt = self.job.status.tracking.attempt
        for step in steps:
            step()
            world.pass_time(1)
        world.pass_time(2)
        if not self.job.status.ending and self.job.status.tracking.attempt == attempt:
            world.exit(pod, code=1)

    def crash_beside_an_eviction(self, pod, *peers):
        with self.world.one_step():
            self.random.choice([self.evict, self.delete])(pod)
            for peer in peers[:1]:
                self.crash(peer)

    def interrupt_a_stop(self, pod, *peers):
        """Something happens while one rank is slow to stop after another's crash."""
        for peer in peers[:1]:
            self.world.hold_termination(peer)
        self.crash(pod)
        self.world.pass_time(2)
        self.random.choice([self.suspend, self.restart, self.world.restart_operator])()
        for peer in peers[:1]:
            self.world.finish_termination(peer)


def told(seed, supervise):
    with closing(SupervisedWorld()) as world:
        story = Story(world, seed, supervise)
        story.tell()
        restarts = world.events(story.job).get("GroupRestarted", [])
        return story.results, sum(", in place" in each.message for each in restarts)


@pytest.mark.timeout(300 + STORIES)
def test_the_same_exits_give_the_same_result():
    restarts_in_place = 0
    for seed in range(STORIES):
        (expected, _), (results, in_place) = told(seed, supervise=False), told(seed, supervise=True)
        assert results == expected, f"seed {seed}"
        restarts_in_place += in_place
    print(f"{STORIES} stories, with {restarts_in_place} restarts in place")
    assert restarts_in_place >= STORIES / 2
