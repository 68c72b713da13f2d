"""Which replicas must succeed for a job to succeed."""

from dataclasses import dataclass

from muster.api.indexes import Indexes


@dataclass(frozen=True)
class Need:
    """At least `count` of these replicas of a role must succeed."""

    role: str
    count: int
    among: Indexes


@dataclass(frozen=True)
class Goal:
    """All of these needs, or with `any_will_do`, one. A goal with no needs is never reached."""

    needs: tuple[Need, ...] = ()
    any_will_do: bool = False
    drains: bool = False
    """Once the goal is reached no new pod starts, and the job ends when the running pods have."""
