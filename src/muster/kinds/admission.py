"""The vocabulary in which a kind tells the API server, in CEL, which specs to refuse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muster.kinds.kind import Kind


NO_GROUP_RESTART = "cannot be Group in an elastic job, which regroups by itself"


@dataclass(frozen=True)
class Rule:
    field: str
    """The one to blame, such as `.runPolicy.managedBy`."""
    complaint: str
    holds: str
    """What is true of a valid job. In a kind's own rules, `self` is the spec.

    One that speaks of `oldSelf` is about edits alone.
    """
    binds_edits: bool = False
    """Such a rule slows every status write, so it is only for what scaling can break."""


def replicas(roles: str, key: str, default: int = 1) -> str:
    return f"(has({roles}[{key}].replicas) ? {roles}[{key}].replicas : {default})"


def staffed(kind: Kind[Any], name: str) -> str:
    """The job has a replica of this role."""
    roles = f"self.{kind.roles_field}"
    default = next(role.default_replicas for role in kind.roles if role.name == name)
    if kind.loose_roles:
        named = f"r.lowerAscii() == '{name.lower()}'"
        return f"{roles}.exists(r, {named} && {replicas(roles, 'r', default)} > 0)"
    return f"('{name}' in {roles} && {replicas(roles, repr(name), default)} > 0)"


def no_group_restart(elastic: str) -> Rule:
    return Rule(
        ".runPolicy.restartScope",
        NO_GROUP_RESTART,
        f"!({elastic} && has(self.runPolicy.restartScope) "
        "&& self.runPolicy.restartScope == 'Group')",
    )
