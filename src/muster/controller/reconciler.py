"""The interface between the control loop and the reconcilers that it runs."""

from datetime import datetime
from typing import NamedTuple, Protocol


class ObjectKey(NamedTuple):
    kind: str
    namespace: str
    name: str


class OutOfDateError(Exception):
    """The object has changed since the plan was made, so the plan is dropped."""


class Reconciler(Protocol):
    async def reconcile(self, key: ObjectKey) -> datetime | None:
        """Bring one object, which may have been deleted, closer to its desired state.

        Returns the time at which to reconcile it again if nothing changes before then. After any
        exception the loop requeues the key with a backoff. A key never has two reconciles at once.
        """
