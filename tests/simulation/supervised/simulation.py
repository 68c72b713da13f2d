"""Stories of supervised jobs, whose reports and orders meet faults of their own."""

from dataclasses import dataclass
from functools import partial

from muster.api import labels
from muster.kinds.registry import KINDS
from tests.simulation.invariants import require
from tests.simulation.outcomes import compare
from tests.simulation.simulation import Simulation, Story, simulate
from tests.simulation.supervised.channel import Channel
from tests.simulation.supervised.invariants import SupervisedAuditor
from tests.simulation.supervised.kubelet import SupervisedNodes
from tests.simulation.transcript import transcript
from tests.support.store import name_of


@dataclass(frozen=True)
class SupervisedStory(Story):
    report_faults: list = ()
    """Each is a number of supervisors' requests that go well, and what becomes of the next."""
    kubelet_lag: float = 0.05
    """About how many seconds a pod's status is behind its container."""

    def undisturbed(self):
        """The same jobs, with no supervisor either."""
        return Story(list(map(unsupervised, self.manifests)), seed=self.seed)


def unsupervised(job):
    policy = job["spec"]["runPolicy"] | {"supervise": False}
    return job | {"spec": job["spec"] | {"runPolicy": policy}}


class SupervisedSimulation(Simulation):
    def __init__(self, story, log):
        super().__init__(story, log, partial(self._make_nodes, story), SupervisedAuditor)

    def _make_nodes(self, story, timeline, store):
        self.channel = Channel(timeline, story.report_faults, lambda: self.operators.leader)
        return SupervisedNodes(timeline, store, self.channel, self._audit_start, story.kubelet_lag)

    def _audit_start(self, run):
        self.auditor.go_through(self.store.history)
        self.auditor.command_starts(run)

    async def run(self):
        await super().run()
        for container in self.nodes.containers.values():
            waits = container.is_alive and container.report.state != "running"
            require(not waits, "waits for ever", f"{name_of(container.pod)}: {container.report}")

    def transcript(self):
        return transcript(self.store.history, self.nodes.notes)

    def take_step(self, name, *arguments):
        # A program's next mishap waits for the job's first size, which it may never have again.
        self.nodes.skips_mishaps |= name == "scale"
        if name in ("cut_off", "restart"):
            getattr(self, name)(*arguments)
        else:
            super().take_step(name, *arguments)

    def cut_off(self, which, seconds):
        """One pod cannot reach the operator, or none can if `which` is None."""
        names = [name_of(pod) for pod in self.store.list("Pod")]
        if which is None or names:
            self.channel.cut_off(which if which is None else names[which % len(names)], seconds)

    def restart(self, new_pods):
        asked = f"{labels.NEW_PODS if new_pods else ''}{self.store.version}"
        for job in self.store.list(*KINDS):
            marks = {"metadata": {"annotations": {labels.RESTART: asked}}}
            self.store.patch("user", job["kind"], name_of(job), marks)

    def _calm_down(self):
        super()._calm_down()
        self.channel.faults.clear()


def simulate_and_compare(story, calm=None):
    """A scripted job must end as it does with no faults and no supervisor.

    The exception is a job that has given up an attempt because a supervisor never confirmed its
    start. As after `muster restart`, a failure that had yet to show by then is not counted.
    """
    sim = simulate(story, SupervisedSimulation)
    messages = (each.latest.get("status", {}).get("message", "") for each in sim.store.history)
    if not any("did not confirm the restart in place" in each for each in messages):
        compare(calm or simulate(story.undisturbed()), sim)
    return sim
