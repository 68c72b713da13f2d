"""Pieces of the CEL rules with which the API server refuses an invalid job."""

from typing import Any

from muster.model.kind import Kind, Rule

NO_GROUP_RESTART = "cannot be Group in an elastic job, which regroups by itself"


def replicas(roles: str, key: str, default: int = 1) -> str:
    return f"(has({roles}[{key}].replicas) ? {roles}[{key}].replicas : {default})"


def has_replicas(kind: Kind[Any], name: str) -> str:
    """An expression that is true if the job has a replica of this role."""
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
