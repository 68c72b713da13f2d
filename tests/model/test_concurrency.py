"""Whose turn it is, when the jobs of a group have different limits."""

import pytest

from muster.model.concurrency import Waiter, next_in_turn


@pytest.mark.parametrize(
    ("limits", "held", "starting"),
    [
        ([2, 2, 2], 0, 2),
        ([2, 2, 2], 1, 1),
        ([2, 2, 2], 3, 0),
        ([1, 5, 5], 0, 1),
        ([1, 5, 5], 1, 0),
        ([5, 1, 5], 0, 1),
        ([], 0, 0),
    ],
)
def test_the_oldest_start_and_none_of_them_passes_its_limit(limits, held, starting):
    waiters = [Waiter(None, str(n), "BatchJob", limit) for n, limit in enumerate(limits)]
    assert list(next_in_turn(waiters, held)) == waiters[:starting]
