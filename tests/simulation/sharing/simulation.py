"""Stories of jobs that share a cluster: by taking turns, or by yielding on crowded nodes."""

from dataclasses import dataclass
from functools import partial

from muster.kinds.registry import KINDS
from tests.simulation.invariants import require
from tests.simulation.kubelet import program_of
from tests.simulation.sharing.invariants import ConcurrencyAuditor, SharingAuditor
from tests.simulation.sharing.scheduler import CrowdedNodes
from tests.simulation.simulation import Simulation, Story, simulate
from tests.support.store import name_of

LONGEST_WAIT_SECONDS = 4 * 3600
# A user who reads that two jobs block each other deletes one of them after this long.
USERS_PATIENCE_SECONDS = 1200


@dataclass(frozen=True)
class CrowdedStory(Story):
    nodes: list = ()
    arrivals: list = ()
    """Each is the seconds after the start, and a job that is submitted then."""
    interleaves: bool = False
    """The scheduler sees each job's first pod before any second, which splits the room."""


class CrowdedSimulation(Simulation):
    def __init__(self, story, log):
        nodes = partial(CrowdedNodes, nodes=story.nodes, interleaves=story.interleaves)
        super().__init__(story, log, nodes, SharingAuditor)
        self.kinds = tuple(sorted({*self.kinds, *(job["kind"] for _, job in story.arrivals)}))
        for seconds, job in story.arrivals:
            self.timeline.call_later(1 + seconds, self.store.create, "user", job)

    async def _wait_for_the_writes_to_stop(self):
        """Each job that fits must finish beside those that do not, which try for ever."""
        last_arrival = max((seconds for seconds, _ in self.story.arrivals), default=0)
        await self._pass_time(last_arrival + 2 - self.timeline.time())
        next_look = self.timeline.time() + USERS_PATIENCE_SECONDS
        while waiting := [job for job in self._unfinished() if self._may_finish(job)]:
            states = [f"{job}: {job.status.get('message')}" for job in waiting]
            require(self.timeline.time() < LONGEST_WAIT_SECONDS, "starved", states)
            await self._pass_time(20)
            if self.timeline.time() > next_look:
                next_look += USERS_PATIENCE_SECONDS
                self._end_a_reported_deadlock()
        for job in self._unfinished():
            self._delete(job)
        await super()._wait_for_the_writes_to_stop()

    def _unfinished(self):
        jobs = (self.auditor.jobs[each["metadata"]["uid"]] for each in self.store.list(*KINDS))
        return [job for job in jobs if not job.result]

    def _may_finish(self, job):
        """The pods of one job all ask for the same, so the order of placing them cannot matter."""
        if not job.pods:
            return True
        pod = job.pods[0].latest
        return sum(n.places_for(pod["spec"]) for n in self.story.nodes) >= program_of(pod).width

    def _end_a_reported_deadlock(self):
        blocked = [job for job in self._unfinished() if "block each" in job.status["message"]]
        if len(blocked) > 1:
            for job in blocked:
                require(self.auditor.has_work_to_lose(job), "starved", f"{job} could have yielded")
            self._delete(blocked[0])

    def _delete(self, job):
        self.store.delete("user", job.latest["kind"], name_of(job.latest))


def simulate_sharing(story):
    if isinstance(story, CrowdedStory):
        return simulate(story, CrowdedSimulation)
    return simulate(story, partial(Simulation, auditor=ConcurrencyAuditor))
