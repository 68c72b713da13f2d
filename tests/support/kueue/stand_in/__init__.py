"""What Kueue 0.19 would do next in one namespace, as pure functions of what is stored.

The stand-in shares no code with Muster's own handling of Kueue. It has no cohorts, borrowing,
partial admission or `batch/v1` integration, and its messages are in its own words.
"""

from tests.support.kueue.stand_in import jobs, lifecycle, pods, scheduler, topology


def decide(view):
    """Yield each `Write` that is due, and each time at which to look again.

    Every write is on condition of the version in the view, so a second write to one object is
    refused. The caller decides again after any change.
    """
    yield from lifecycle.activate_queues(view)
    yield from jobs.reconcile(view)
    yield from pods.reconcile(view)
    yield from lifecycle.reconcile(view)
    yield from scheduler.schedule(view)
    yield from topology.remove_gates(view)
