"""What a job's spec allows: which roles can be supervised, and whether its pods can be kept."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from muster.api import labels
from muster.api.fields import Json
from muster.api.policy import RunPolicy
from muster.api.problems import Notice
from muster.model.job import Job, JobRole

DEFAULT_IN_PLACE_RESTARTS = 3


def is_supervised(job: Job[Any], role: JobRole) -> bool:
    """Muster cannot read an image's entry point, so it can wrap only a command that is written."""
    if not (job.policy.supervise and job.settings.supervisor_url):
        return False
    return bool(_main(job, role).get("command"))


def in_place_restarts(job: Job[Any]) -> int:
    """How many restarts in a row may keep the pods. It is 0 if the spec rules that out."""
    roles = job.populated_roles
    if job.pool or not all(is_supervised(job, r) and not _needs_new_pods(job, r) for r in roles):
        return 0
    limit = job.policy.in_place_restarts
    return DEFAULT_IN_PLACE_RESTARTS if limit is None else limit


def may_block_replacements(job: Job[Any]) -> bool:
    """True if the leading replica's name resolves only while its command runs.

    A new pod may wait for that name before it starts, while the leader waits for the new pod.
    """
    return job.lead is not None and "readinessProbe" in _main(job, job.roles[job.lead])


@lru_cache(maxsize=1)
def digest(job: Job[Any]) -> str:
    """A digest of all in the spec that shapes a pod. Each pod of a wide job needs it."""
    policy = job.policy
    shaping = RunPolicy(
        restart_scope=policy.restart_scope,
        service_scope=policy.service_scope,
        progress_pattern=policy.progress_pattern,
    )
    spec = msgspec.structs.replace(job.spec, run_policy=shaping)
    return hashlib.sha256(msgspec.json.encode(spec, order="sorted")).hexdigest()[:16]


def notices(job: Job[Any]) -> Iterator[Notice]:
    if not job.policy.supervise:
        return
    if roles := [role.name for role in job.populated_roles if not _main(job, role).get("command")]:
        why = f"the main container of {', '.join(roles)} has no command"
        yield Notice(
            "Unsupervised", f"{why}, so it runs unsupervised; write the image's entry point"
        )
    elif job.restarts_together and job.policy.in_place_restarts != 0:
        causes = (
            f"{r.name} {why}" for r in job.populated_roles if (why := _needs_new_pods(job, r))
        )
        if cause := next(causes, None):
            yield Notice("NotInPlace", f"each restart needs new pods, because {cause}")


def _needs_new_pods(job: Job[Any], role: JobRole) -> str:
    """Say what the kubelet would have to do again for this role, or would do out of turn."""
    main, spec, text = _main(job, role), role.pod_spec, msgspec.json.encode(role.template).decode()
    if main.get("livenessProbe"):
        return "has a liveness probe"
    if main.get("startupProbe"):
        return "has a startup probe"
    if main.get("lifecycle", {}).keys() & {"postStart", "preStop"}:
        return "has a lifecycle hook"
    if "$(MUSTER_ATTEMPT)" in text or labels.ATTEMPT in text:
        return "has Kubernetes fill in the number of the attempt"
    if spec.get("activeDeadlineSeconds"):
        return "has an activeDeadlineSeconds in its pod template"
    # A launcher starts processes in such a pod, and only its first process can find them all.
    if role.idle and (spec.get("hostPID") or spec.get("shareProcessNamespace")):
        return "shares its process namespace"
    return ""


def _main(job: Job[Any], role: JobRole) -> Json:
    name = job.main_container(role.name)
    return next((each for each in role.containers if each.get("name") == name), {})
