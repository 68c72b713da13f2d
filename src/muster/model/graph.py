"""Jobs as a graph: its cycles, and the order in which to create them."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def cycle_through(start: N, waits_for: Callable[[N], Iterable[N]]) -> list[N]:
    """The shortest way from `start` back to it, with `start` at both ends. Empty if none."""
    reached_from: dict[N, N] = {}
    frontier = deque([start])
    while frontier and start not in reached_from:
        here = frontier.popleft()
        for there in waits_for(here):
            if there not in reached_from:
                reached_from[there] = here
                frontier.append(there)
    if start not in reached_from:
        return []
    path = [start, reached_from[start]]
    while path[-1] != start:
        path.append(reached_from[path[-1]])
    return path[::-1]


def any_cycle(waits_for: Mapping[N, Iterable[N]]) -> list[N]:
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def dependents_first(waits_for: Mapping[N, Iterable[N]]) -> list[N]:
    """Created in this order, no job can end and be deleted before its dependents exist."""
    awaited_by: dict[N, list[N]] = {each: [] for each in waits_for}
    for dependent, dependencies in waits_for.items():
        for each in dependencies:
            awaited_by[each].append(dependent)
    return list(TopologicalSorter(awaited_by).static_order())


def in_words(cycle: Sequence[str]) -> str:
    shown = cycle if len(cycle) <= 12 else [*cycle[:5], f"({len(cycle) - 10} more)", *cycle[-5:]]
    return " -> ".join(shown)
