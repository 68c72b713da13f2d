"""The simulator must notice when a safeguard of yielding or of taking turns is taken away."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from muster.controller.apply.writes import WriteThrough
from muster.controller.cache.concurrency import ConcurrencyIndex
from muster.controller.cache.contenders import ContenderIndex
from muster.controller.reconcilers.job import JobReconciler
from muster.model.concurrency import Waiter
from muster.plan.draft import Draft
from muster.plan.gates.capacity import line, placement, yielding
from tests.simulation.invariants import BrokenInvariantError
from tests.simulation.sharing.examples import ALONE, DEADLOCK, TURNS
from tests.simulation.sharing.scheduler import Node
from tests.simulation.sharing.simulation import CrowdedStory, simulate_sharing
from tests.simulation.sharing.stories import gang
from tests.simulation.simulation import Story


def never_yield(patch):
    patch.setattr(yielding, "yield_or_come_back", lambda draft: None)


def never_give_way(patch):
    patch.setattr(line, "give_way_if_stuck", lambda draft: None)


def wake_no_rival(patch):
    patch.setattr(ContenderIndex, "_wake", lambda *_: None)


def take_a_pod_that_was_given_back_for_a_failure(patch):
    patch.setattr(yielding, "mark_withdrawn_pods", lambda draft: None)


def delete_a_pod_that_has_just_been_placed(patch):
    delete = WriteThrough.delete
    patch.setattr(WriteThrough, "delete", lambda *given: delete(*given[:4]))


def come_back_on_a_cache_that_lacks_the_old_pods(patch):
    async def list_pods(*_):
        pass

    patch.setattr(JobReconciler, "_list_pods", list_pods)


def yield_although_a_command_has_started(patch):
    patch.setattr(placement, "run_once_members", lambda draft: [])


def trust_a_new_leaders_cache(patch):
    async def catch_up(*_):
        pass

    patch.setattr(ConcurrencyIndex, "catch_up", catch_up)


def count_a_turn_only_once_it_is_written(patch):
    patch.setattr(ConcurrencyIndex, "record", lambda *_: None)


def pass_a_turn_on_while_pods_are_stopping(patch):
    patch.setattr(Draft, "pods_being_stopped", lambda draft: [])


def pass_a_turn_on_before_the_pods_are_seen(patch):
    come_back_on_a_cache_that_lacks_the_old_pods(patch)


def let_the_last_name_go_first(patch):
    of = Waiter.of

    def backwards(kind, metadata, limit):
        created = datetime(2200 - ord(metadata.name[0]), 1, 1, tzinfo=UTC)
        return of(kind, metadata, limit)._replace(created=created)

    patch.setattr(Waiter, "of", backwards)


TOO_WIDE_FIRST = CrowdedStory([gang("a", 3)], nodes=[Node(2)], arrivals=[(2, gang("b", 2))])
# `a` fits no node. `c` yields to it just as `b` is deleted, which makes room.
LAST_NODE_IN_TIME = CrowdedStory(
    [gang("a", 2, cpus=4), gang("b", 2, work_seconds=30, stop_seconds=0.05)],
    nodes=[Node(3)],
    arrivals=[(2, gang("c", 2))],
    steps=[(11, "disturb_writes", None, "slow to land"), (1.5, "delete_job", 1)],
)
CRASH_WHILE_YIELDING = [
    (9, "disturb_writes", None, "slow to answer"),
    (3, "delete_job", 0),
    (0, "crash", 0.5, False),
]
OLDER_SEEN_LATE = [
    (30, "disturb_writes", "slow to land"),
    (0, "submit_again", 0),
    (0, "submit_again", 1),
]
CASES = {
    never_yield: ("starved", DEADLOCK),
    never_give_way: ("starved", TOO_WIDE_FIRST),
    wake_no_rival: ("starved", DEADLOCK),
    take_a_pod_that_was_given_back_for_a_failure: ("counted twice", DEADLOCK),
    delete_a_pod_that_has_just_been_placed: ("work destroyed", LAST_NODE_IN_TIME),
    come_back_on_a_cache_that_lacks_the_old_pods: (
        "counted twice",
        replace(DEADLOCK, steps=CRASH_WHILE_YIELDING, delays=[(), (25,)]),
    ),
    yield_although_a_command_has_started: (
        "work destroyed",
        replace(DEADLOCK, manifests=[gang("a", 2), gang("b", 2, restart="Never")]),
    ),
    trust_a_new_leaders_cache: (
        "limit passed",
        replace(TURNS, steps=[(1, "crash", 0.5, False)], delays=[(), (0, 20, 0)]),
    ),
    count_a_turn_only_once_it_is_written: (
        "limit passed",
        replace(TURNS, steps=OLDER_SEEN_LATE, delays=[(0, 1, 0)]),
    ),
    pass_a_turn_on_while_pods_are_stopping: (
        "limit passed",
        replace(TURNS, steps=[(2, "suspend", 0, True)]),
    ),
    pass_a_turn_on_before_the_pods_are_seen: (
        "limit passed",
        replace(
            TURNS, steps=[(1, "crash", 0.5, False), (0, "suspend", 0, True)], delays=[(), (25,)]
        ),
    ),
    let_the_last_name_go_first: (
        "out of turn",
        Story([gang(name, 2, work_seconds=15, **ALONE) for name in "abc"]),
    ),
}


@pytest.mark.parametrize("sabotage", CASES, ids=lambda each: each.__name__)
def test_a_story_that_passes_fails_without_its_safeguard(sabotage, monkeypatch):
    invariant, story = CASES[sabotage]
    simulate_sharing(story)

    sabotage(monkeypatch)
    with pytest.raises(BrokenInvariantError, match=f"^{invariant}: "):
        simulate_sharing(story)
