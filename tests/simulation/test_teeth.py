"""The simulator must notice when a safeguard is taken away."""

import hypothesis
import pytest
from msgspec import structs

from muster.controller.apply.status import StatusWriter
from muster.controller.cache.relist import JobRelister
from muster.controller.reconcilers.kueue_reads import KueueReader
from muster.plan import converge
from muster.plan.actions import Plan
from muster.plan.draft import Draft
from muster.plan.failures import disruptions, lost_ranks
from muster.plan.gates import order, queue
from muster.plan.gates.gate import Stage
from muster.plan.kueue import integration, leftovers, pod_sets, upkeep, workload_status
from muster.plan.modes.pool import PoolMode
from muster.plan.objects import ownership
from muster.plan.schedule import runs
from muster.plan.state.ledger import Ledger
from tests.simulation.examples import step, trainer
from tests.simulation.invariants import BrokenInvariantError
from tests.simulation.kubelet import Program
from tests.simulation.queueing import QueuedSimulation, QueuedStory
from tests.simulation.simulation import Story, simulate
from tests.simulation.stories import running, stories
from tests.support.jobs import batch_job, pytorch_job, role, scheduled_job
from tests.support.kueue.administrator import queued
from tests.support.kueue.setups import INTEGRATIONS_ON
from tests.support.store import merge

UNHELD = {"metadata": {"finalizers": None}}


def trust_the_cache(patch):
    async def confirm(*_):
        pass

    patch.setattr(StatusWriter, "confirm", confirm)


def write_status_unconditionally(patch):
    write = StatusWriter.write

    def regardless(self, key, planned_for, status):
        return write(self, key, structs.replace(planned_for, resource_version=None), status)

    patch.setattr(StatusWriter, "write", regardless)


def forget_which_pods_were_counted(patch):
    patch.setattr(Ledger, "mark_obsolete", lambda *_: None)


def replace_a_pod_that_is_still_stopping(patch):
    patch.setattr(PoolMode, "occupies_place", lambda mode, member: mode.ledger.is_current(member))


def let_a_pod_vanish_unseen(patch):
    patch.setattr(ownership, "update_metadata", lambda draft: None)
    build = converge.build_pod
    patch.setattr(converge, "build_pod", lambda *given: merge(build(*given), UNHELD))


def take_a_peers_exit_at_face_value(patch):
    patch.setattr(lost_ranks, "find", lambda *_: [])


def ignore_the_kubelets_events(patch):
    patch.setattr(disruptions, "was_deleted_unseen", lambda *_: False)


def keep_the_pods_of_a_deleted_job(patch):
    patch.setattr(ownership, "remove_all_finalizers", lambda _: Plan())


def wait_for_no_dependency(patch):
    patch.setattr(Draft, "awaits_dependencies", False)


def delete_a_job_before_its_dependents_are_known(patch):
    patch.setattr(JobRelister, "has_relisted", lambda *_: True)


def let_a_scheduled_job_vanish_unseen(patch):
    build = runs._body
    patch.setattr(runs, "_body", lambda *given: merge(build(*given), UNHELD))


def at_work(program):
    return role(metadata=running(program))


STALE_STANDBY = {"delays": [(), (0, 20, 20)], "steps": [(15, "crash", 0.5, False)]}
PAUSE = [(2, "suspend", 0, True), (0.3, "suspend", 0, False)]
EXPIRING = step("a", ttlSecondsAfterFinished=0)
SAVES_ALONE = Program(1, saves_work=True, stop_seconds=0.05)
SAVES_TOGETHER = Program(2, ((1, "evict"),), saves_work=True, needs_peers=True)
CASES = {
    take_a_peers_exit_at_face_value: (
        "success from nothing",
        Story([pytorch_job(**dict.fromkeys(["Master", "Worker"], at_work(SAVES_TOGETHER)))]),
    ),
    ignore_the_kubelets_events: (
        "success from nothing",
        Story(
            [pytorch_job(Master=at_work(SAVES_ALONE))],
            [(2, "lag", "leader", 0, 10, True), (0, "strike", 0, "delete")],
        ),
    ),
    trust_the_cache: ("pod for a finished job", Story([EXPIRING], **STALE_STANDBY)),
    write_status_unconditionally: ("final state changed", Story([trainer()], **STALE_STANDBY)),
    forget_which_pods_were_counted: ("counted twice", Story([trainer("exit 137")])),
    replace_a_pod_that_is_still_stopping: (
        "two live pods",
        Story([step("a", podReplacementPolicy="Failed")], PAUSE),
    ),
    let_a_pod_vanish_unseen: (
        "retry not counted",
        Story([trainer()], [(2, "crash", 10, True), (0, "strike", 0, "delete")]),
    ),
    keep_the_pods_of_a_deleted_job: ("finalizer left", Story([trainer()], [(2, "delete_job", 0)])),
    wait_for_no_dependency: ("early start", Story([step("b", "a"), step("a")])),
    delete_a_job_before_its_dependents_are_known: (
        "never ends",
        Story([trainer(runAfter=[{"name": "a"}]), EXPIRING], delays=[(0, 0, 20)]),
    ),
    let_a_scheduled_job_vanish_unseen: (
        "tick run twice",
        Story([scheduled_job(step("a"))], [(4.3, "delete_job", 0)], [(3, "crash")]),
    ),
}


def named(function):
    return function.__name__


@pytest.mark.parametrize("sabotage", CASES, ids=named)
def test_a_story_that_passes_fails_without_its_safeguard(sabotage, monkeypatch):
    invariant, story = CASES[sabotage]
    simulate(story)

    sabotage(monkeypatch)
    with pytest.raises(BrokenInvariantError, match=f"^{invariant}: "):
        simulate(story)


@pytest.mark.parametrize(
    "sabotage",
    [write_status_unconditionally, forget_which_pods_were_counted, wait_for_no_dependency],
    ids=named,
)
def test_generated_stories_find_a_missing_safeguard_unaided(sabotage, monkeypatch):
    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=300,
        phases=[hypothesis.Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(stories(wild=False))
    def check(story):
        simulate(story)

    sabotage(monkeypatch)
    with pytest.raises(BrokenInvariantError):
        check()


# With Kueue


def trust_the_cached_workload(patch):
    async def refresh(reader, job):
        return bool(reader._workloads(job))

    patch.setattr(KueueReader, "_refresh_workload", refresh)


def grow_without_asking(patch):
    patch.setattr(pod_sets, "is_outgrown", lambda *_: False)


def give_quota_back_while_pods_stop(patch):
    patch.setattr(Draft, "live_pods", lambda _: [])


def queue_before_the_dependencies(patch):
    patch.setattr(order, "GATES", [(Stage.ANY_CHANGE, queue.check), *order.GATES])
    patch.setattr(upkeep, "_must_wait", lambda _: False)


def let_kueue_admit_a_dependent(patch):
    patch.setattr(integration, "_set_held", lambda *_: None)


def never_finish_a_workload(patch):
    patch.setattr(workload_status, "finished", lambda *_: {})


def leave_kueues_finalizer(patch):
    patch.setattr(leftovers, "finalizer_removals", lambda *_: [])


SLOW = at_work(Program(1, work_seconds=60))
POOL = queued(batch_job(worker=SLOW, parallelism=1, completions=2))
CHAIN = [queued(trainer(name="b", runAfter=[{"name": "j"}])), queued(trainer())]
UNSEEN_DELETION = [(2, "lag_workloads", 35, False), (0, "delete_workload", 0)]
QUEUED_CASES = {
    trust_the_cached_workload: (
        "pod without quota",
        QueuedStory([POOL], [*UNSEEN_DELETION, (27, "strike", 0, "exit 1")]),
    ),
    grow_without_asking: ("pod without quota", QueuedStory([POOL], [(2, "scale", 0, 2)])),
    give_quota_back_while_pods_stop: (
        "quota returned early",
        QueuedStory([POOL], [(2, "preempt", 2, 5)]),
    ),
    queue_before_the_dependencies: ("quota held while waiting", QueuedStory(CHAIN)),
    let_kueue_admit_a_dependent: (
        "quota held while waiting",
        QueuedStory(CHAIN, setup=INTEGRATIONS_ON),
    ),
    never_finish_a_workload: ("quota held after the end", QueuedStory([POOL])),
    leave_kueues_finalizer: (
        "never ends",
        QueuedStory(
            [queued(trainer())],
            [(2, "switch_integrations"), (0, "submit_again", 0)],
            setup=INTEGRATIONS_ON,
        ),
    ),
}


@pytest.mark.parametrize("sabotage", QUEUED_CASES, ids=named)
def test_a_queued_story_that_passes_fails_without_its_safeguard(sabotage, monkeypatch):
    invariant, story = QUEUED_CASES[sabotage]
    simulate(story, QueuedSimulation)

    sabotage(monkeypatch)
    with pytest.raises(BrokenInvariantError, match=f"^{invariant}: "):
        simulate(story, QueuedSimulation)
