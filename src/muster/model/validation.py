"""What makes a job of any kind impossible to run, beyond what its schema can say."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from muster.api.fields import MOST_CONTAINERS, MOST_REPLICAS
from muster.api.policy import MANAGERS
from muster.api.problems import Problem, did_you_mean
from muster.model import progress_pattern
from muster.model.cel import NO_GROUP_RESTART
from muster.model.environment import as_seen
from muster.model.job import Job, JobRole

LONGEST_NAME = 63
# Linux refuses to start a program that has a longer variable (MAX_ARG_STRLEN).
LONGEST_VARIABLE = 128 * 1024
FIRST_SAMPLE = 4096

SERVICE_NAME = re.compile(r"[a-z]([-a-z0-9]*[a-z0-9])?")
_POD_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
ROLE_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?")


def problems(job: Job[Any]) -> list[Problem]:
    found = [*job.unreadable, *_name(job), *_role_names(job), *_counts(job), *_policy(job)]
    found += progress_pattern.problems(job)
    for role in job.roles.values():
        found += _containers(job, role)
    found += (each for each in job.runtime.check(job) if isinstance(each, Problem))
    # In a job with other problems, these two checks would repeat them, or could not be made.
    return found or [*_ending(job), *_variables(job)]


def _name(job: Job[Any]) -> Iterator[Problem]:
    path = ("metadata", "name")
    if (job.kind.port or job.shares_service) and not SERVICE_NAME.fullmatch(job.name):
        yield Problem(
            path,
            "must be lower-case letters, digits and hyphens, from a letter to a letter or digit, "
            "because Services are named after it",
        )
    elif not _POD_NAME.fullmatch(job.name):
        yield Problem(path, "must be lower-case letters, digits, hyphens and dots")
    last = (job.replica(role.name, role.count - 1).name for role in job.populated_roles)
    longest = max(last, key=len, default=job.name) if job.kind.port else job.name
    if (excess := len(longest) - LONGEST_NAME) > 0:
        yield Problem(path, f"is {excess} too long: {longest} would pass {LONGEST_NAME} characters")


def _role_names(job: Job[Any]) -> Iterator[Problem]:
    kind, path, written_roles = job.kind, job.kind.roles_path(), job.spec.replica_specs()
    names = [role.name for role in kind.roles]
    if not written_roles and not job.unreadable:
        yield Problem(path, f"must have a role, such as {kind.leads[-1]}")
    seen: dict[str, str] = {}
    for written in written_roles:
        if len(written) > LONGEST_NAME:
            complaint = f"has a role whose name is longer than {LONGEST_NAME} characters"
            yield Problem(path, complaint)
        elif not kind.loose_roles and written not in names:
            hint = did_you_mean(written, names) or f"; it has {' and '.join(names)}"
            yield Problem((*path, written), f"is not a role of a {kind.name}{hint}")
        elif not ROLE_NAME.fullmatch(written):
            yield Problem((*path, written), "must be letters, digits and hyphens, to name its pods")
        elif seen.setdefault(written.lower(), written) != written:
            yield Problem((*path, written), f"is the same role as {seen[written.lower()]}")


def _counts(job: Job[Any]) -> Iterator[Problem]:
    path, written_roles = job.kind.roles_path(), job.spec.replica_specs()
    for role in job.kind.roles:
        if role.required and written_roles and not job.count(role.name):
            yield Problem((*path, role.name), "is required, with at least one replica")
        if role.single and job.count(role.name) > 1:
            yield Problem((*job.roles[role.name].path, "replicas"), "must be 1")
    if job.size > MOST_REPLICAS:
        yield Problem(path, f"has {job.size:,} replicas; the limit is {MOST_REPLICAS:,}")


def _containers(job: Job[Any], role: JobRole) -> Iterator[Problem]:
    path, main = (*role.path, "template", "spec", "containers"), job.kind.container
    if not role.containers:
        yield Problem(path, "must have a container")
    elif len(role.containers) > MOST_CONTAINERS:
        yield Problem(path, f"has {len(role.containers)} entries; the limit is {MOST_CONTAINERS}")
    elif job.kind.container_required and all(c.get("name") != main for c in role.containers):
        yield Problem(path, f"must have a container named {main}")
    for position, container in enumerate(role.containers):
        for field in ("name", "image"):
            if not container.get(field):
                yield Problem((*path, position, field), "is required")


def _policy(job: Job[Any]) -> Iterator[Problem]:
    path, written = ("spec", "runPolicy"), job.spec.run_policy
    if written.managed_by not in ("", *MANAGERS):
        yield Problem((*path, "managedBy"), f"must be {' or '.join(MANAGERS)}")
    if written.restart_scope == "Group" and job.elastic:
        yield Problem((*path, "restartScope"), NO_GROUP_RESTART)
    for position, need in enumerate(written.success_rules or ()):
        role = job.role_named(need.role)
        if role is None or not role.count:
            hint = did_you_mean(need.role, (role.name for role in job.populated_roles))
            yield Problem((*path, "successRules", position, "role"), f"has no replicas here{hint}")
        elif (need.count or 0) > role.count:
            complaint = f"is more than the {role.count} replicas of {role.name}"
            yield Problem((*path, "successRules", position, "count"), complaint)
    for position, rule in enumerate(written.failure_rules or ()):
        for place, name in enumerate(rule.roles):
            if not job.role_named(name) and not job.kind.role(name):
                complaint = f"is not a role of this job{did_you_mean(name, job.roles)}"
                yield Problem((*path, "failureRules", position, "roles", place), complaint)


def _ending(job: Job[Any]) -> Iterator[Problem]:
    if not job.goal.needs:
        roles = " or ".join(job.kind.leads)
        complaint = f"needs a replica of {roles}, or the job can never succeed"
        yield Problem(job.kind.roles_path(), complaint)


def _variables(job: Job[Any]) -> Iterator[Problem]:
    for sample in _ever_wider(job):
        for role in sample.populated_roles:
            last = sample.replica(role.name, role.count - 1)
            for name, value in as_seen(job.runtime.environment(sample, last)).items():
                if len(f"{name}={value}".encode()) >= LONGEST_VARIABLE:
                    complaint = (
                        f"has too many replicas: {name} would pass the 128 KiB "
                        "that Linux allows a variable"
                    )
                    yield Problem(job.kind.roles_path(), complaint)
                    return


def _ever_wider(job: Job[Any]) -> Iterator[Job[Any]]:
    """Ever larger parts of the job, so that a check can stop before it lists 100,000 peers."""
    width = FIRST_SAMPLE
    while width < job.size:
        roles = {name: replace(r, count=min(r.count, width)) for name, r in job.roles.items()}
        yield replace(job, roles=roles)
        width *= 2
    yield job
