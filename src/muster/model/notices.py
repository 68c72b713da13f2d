"""What works in a job, but perhaps not as its author meant."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from muster.api.policy import MOVABLE_FIELDS
from muster.api.problems import Notice, Problem
from muster.api.unknown_fields import unknown_fields
from muster.model import supervision
from muster.model.environment import overridden
from muster.model.job import Job

_MOST_UNKNOWN_FIELDS = 8
_PASSED_ON = (
    "is not a field that Muster knows; it is passed on to the pods, "
    "and has no effect unless the cluster knows it"
)


def notices(job: Job[Any]) -> list[Notice]:
    """The warnings for a job that has no problems."""
    own = (each for each in job.runtime.check(job) if isinstance(each, Notice))
    return [
        *_templates(job),
        *_unknown_fields(job),
        *_gang(job),
        *_moved_fields(job),
        *supervision.notices(job),
        *own,
    ]


def _templates(job: Job[Any]) -> Iterator[Notice]:
    roles = [role.name for role in job.populated_roles if role.pod_spec.get("restartPolicy")]
    if roles and job.kind.roles_field:
        yield Notice(
            "SetPodTemplateRestartPolicy",
            f"the restartPolicy in the pod template of {', '.join(roles)} is ignored; "
            "set it beside replicas",
        )
    if names := sorted({name for role in job.populated_roles for name in overridden(job, role)}):
        yield Notice(
            "EnvironmentOverridden",
            f"the operator sets {', '.join(names)}, so the template's value is ignored",
        )


def _unknown_fields(job: Job[Any]) -> Iterator[Notice]:
    found = (
        each
        for role in job.populated_roles
        for each in unknown_fields(role.pod_spec, (*role.path, "template", "spec"))
    )
    for path, mistake in islice(found, _MOST_UNKNOWN_FIELDS):
        yield Notice("UnknownField", str(Problem(path, mistake or _PASSED_ON)))


def _gang(job: Job[Any]) -> Iterator[Notice]:
    if not (gang := job.gang_scheduler):
        return
    if any(
        role.pod_spec.get("schedulerName") not in (None, "", gang) for role in job.populated_roles
    ):
        yield Notice(
            "SetPodTemplateSchedulerName",
            f"a template names a scheduler other than {gang}, so its pods are not part of the gang",
        )
    policy = job.policy.scheduling_policy
    if policy and (policy.min_available or 0) > job.width:
        yield Notice(
            "GangTooLarge",
            f"minAvailable is {policy.min_available}, but the job has only {job.width} pods, so "
            f"{gang} waits for that many",
        )


def _moved_fields(job: Job[Any]) -> Iterator[Notice]:
    for field in MOVABLE_FIELDS:
        if None not in (getattr(job.spec, field.name), getattr(job.spec.run_policy, field.name)):
            name = field.encode_name
            yield Notice("RunPolicyWins", f"spec.{name} is ignored: spec.runPolicy.{name} is set")
