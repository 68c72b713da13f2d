"""The checks of `model.validation` as CEL rules, so that `kubectl apply` refuses an invalid job."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from muster.api.fields import MOST_REPLICAS, Json
from muster.api.policy import MANAGERS
from muster.model.cel import has_replicas, replicas
from muster.model.kind import Kind, Rule
from muster.model.validation import LONGEST_NAME, ROLE_NAME, SERVICE_NAME


def of_job(kind: Kind[Any]) -> list[Json]:
    has_roles = f"has(self.spec) && has(self.spec.{kind.roles_field or 'template'})"
    return _validations(
        [Rule(".spec", "is required", "has(self.spec)"), *_if(has_roles, _name(kind))]
    )


def of_spec(kind: Kind[Any]) -> list[Json]:
    fixed = [_unchanging("managedBy"), _unchanging("serviceScope")]
    if not kind.roles_field:
        return _validations(kind.rules(kind)) + fixed
    rules = [*_role_names(kind), *_role_sizes(kind), *_policy(kind), *kind.rules(kind)]
    return _validations(_if(f"has(self.{kind.roles_field})", rules)) + fixed


def of_role(kind: Kind[Any]) -> list[Json]:
    field, containers = ".template.spec.containers", "self.template.spec.containers"
    present = f"has(self.template) && has(self.template.spec) && has({containers})"
    complete = f"{containers}.all(c, c.name != '' && has(c.image) && c.image != '')"
    wanted, found = "a container", f"size({containers}) > 0"
    if kind.container_required:
        wanted += f" named {kind.container}"
        found = f"{containers}.exists(c, c.name == '{kind.container}')"
    return _validations(
        [
            Rule(field, f"must have {wanted}", f"{present} && {found}"),
            *_if(present, [Rule(field, "must each have a name and an image", complete)]),
        ]
    )


def of_queue() -> list[Json]:
    return [{"rule": "self == oldSelf", "message": "cannot be changed"}]


def _name(kind: Kind[Any]) -> Iterator[Rule]:
    field, name, roles = ".metadata.name", "self.metadata.name", f"self.spec.{kind.roles_field}"
    if kind.port is None:
        limit = f"must have at most {LONGEST_NAME} characters"
        yield Rule(field, limit, f"size({name}) <= {LONGEST_NAME}")
        return
    yield Rule(
        field,
        "must start with a letter and have no dots, because Services are named after it",
        f"{name}.matches('^{SERVICE_NAME.pattern}$')",
    )
    count = replicas(roles, "r")
    yield Rule(
        field,
        f"is too long: a pod's name, <job>-<role>-<index>, would pass {LONGEST_NAME} characters",
        f"{roles}.all(r, {count} == 0 || "
        f"size({name}) + size(r) + size(string({count} - 1)) + 2 <= {LONGEST_NAME})",
    )


def _role_names(kind: Kind[Any]) -> Iterator[Rule]:
    field, roles = f".{kind.roles_field}", f"self.{kind.roles_field}"
    if not kind.loose_roles:
        names = [role.name for role in kind.roles]
        yield Rule(field, f"may have only {' and '.join(names)}", f"{roles}.all(r, r in {names})")
        return
    yield Rule(
        field,
        "must name its roles with letters, digits and hyphens",
        f"{roles}.all(r, r.matches('^{ROLE_NAME.pattern}$'))",
    )
    yield Rule(
        field,
        "has the same role twice, in upper and lower case",
        f"{roles}.all(r, {roles}.exists_one(other, other.lowerAscii() == r.lowerAscii()))",
    )


def _role_sizes(kind: Kind[Any]) -> Iterator[Rule]:
    field, roles = f".{kind.roles_field}", f"self.{kind.roles_field}"
    for role in kind.roles:
        if role.required:
            complaint = "is required, with at least one replica"
            holds = has_replicas(kind, role.name)
            yield Rule(f"{field}.{role.name}", complaint, holds, binds_edits=True)
        if role.single:
            holds = f"!('{role.name}' in {roles}) || {replicas(roles, repr(role.name))} <= 1"
            yield Rule(f"{field}.{role.name}.replicas", "must be 1", holds, binds_edits=True)
    if not any(role.required and role.name in kind.leads for role in kind.roles):
        ruled = "has(self.runPolicy.successRules) && size(self.runPolicy.successRules) > 0"
        yield Rule(
            field,
            f"needs a replica of {' or '.join(kind.leads)}, or the job can never succeed",
            " || ".join([ruled, *(has_replicas(kind, lead) for lead in kind.leads)]),
            binds_edits=True,
        )
    yield Rule(
        field,
        f"has more than the limit of {MOST_REPLICAS:,} replicas",
        f"{roles}.map(r, {replicas(roles, 'r')}).sum() <= {MOST_REPLICAS}",
    )


def _policy(kind: Kind[Any]) -> Iterator[Rule]:
    roles = f"self.{kind.roles_field}"

    def when_set(name: str, complaint: str, test: str) -> Rule:
        field = f".runPolicy.{name}"
        return Rule(field, complaint, f"!has(self{field}) || self{field}{test}")

    yield when_set("managedBy", f"must be {' or '.join(MANAGERS)}", f" in {['', *MANAGERS]}")
    yield when_set(
        "successRules",
        "must name roles of this job, and count no more replicas than they have",
        f".all(need, {roles}.exists(r, r.lowerAscii() == need.role.lowerAscii() && "
        f"{replicas(roles, 'r')} >= (has(need.count) ? need.count : 1)))",
    )
    names = [role.name for role in kind.roles]
    known = f"name in {names}"
    if kind.loose_roles:
        known = f"name.lowerAscii() in {[name.lower() for name in names]}"
    yield when_set(
        "failureRules",
        "must name roles of this job",
        f".all(rule, !has(rule.roles) || rule.roles.all(name, {known} || "
        f"{roles}.exists(r, r.lowerAscii() == name.lowerAscii())))",
    )


def _unchanging(name: str) -> Json:
    value = f"(has(self.runPolicy.{name}) ? self.runPolicy.{name} : '')"
    rule = f"{value} == {_before(value)}"
    return {"rule": rule, "fieldPath": f".runPolicy.{name}", "message": "cannot be changed"}


def _if(condition: str, rules: Iterable[Rule]) -> list[Rule]:
    """Apply the rules only where `condition` holds.

    The condition comes last, because each field that a rule reads costs the API server a copy of
    its parent's schema.

    In CEL, `||` is true if either side is, even where the other fails on a field that is absent.
    """
    return [replace(rule, holds=f"{rule.holds} || !({condition})") for rule in rules]


def _validations(rules: Iterable[Rule]) -> list[Json]:
    """Turn rules into CRD validations.

    A new job must satisfy every rule. An update must satisfy only the rules with `binds_edits` that
    the job satisfied before.

    A plain rule would also refuse every later write to a job that was stored before the rule was:
    its status, its suspension, and the removal of its finalizers. Edits take a rule of their own,
    because the API server cannot bound the cost of a loop over an optional `oldSelf`.
    """
    enforced: list[Json] = []
    for rule in rules:
        blame = {"fieldPath": rule.field, "message": rule.complaint}
        if "oldSelf" in rule.holds:
            enforced.append({"rule": rule.holds, **blame})
            continue
        when_new = f"oldSelf.hasValue() || {rule.holds}"
        enforced.append({"rule": when_new, "optionalOldSelf": True, **blame})
        if rule.binds_edits:
            enforced.append({"rule": f"{rule.holds} || !({_before(rule.holds)})", **blame})
    return enforced


def _before(expression: str) -> str:
    return re.sub(r"\bself\b", "oldSelf", expression)
