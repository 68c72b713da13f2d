"""Reading a stored object into a `Job`, with every default applied."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from muster.api.complaints import EMPTY
from muster.api.conformance import conform, has_shape
from muster.api.fields import Json
from muster.api.objects import StoredJob
from muster.api.policy import RunPolicy
from muster.api.problems import Path, Problem
from muster.api.schema import schema_of
from muster.api.settings import Settings
from muster.api.spec import ReplicaSpec, RunSpec, filled
from muster.model.job import Job, JobRole
from muster.model.kind import Kind, Role, S
from muster.model.runtime import Runtime
from muster.model.stored_status import read_status
from muster.model.validation import LONGEST_NAME


def read_job(kind: Kind[S], stored: StoredJob, settings: Settings) -> Job[S]:
    """This accepts any job, because an invalid one may still have pods and results."""
    spec, unreadable = _read_spec(kind, stored.spec)
    status = read_status(kind.status, stored.status)
    runtime = kind.other_runtime(stored) or kind.runtime
    in_order = not _names_own_scheduler(spec, settings)

    def with_policy(policy: RunPolicy) -> Job[S]:
        roles = _read_roles(kind, runtime, spec, policy, in_order)
        job = Job(kind, runtime, stored.metadata, spec, roles, policy, status, settings, unreadable)
        if policy.backoff_limit is None and (limit := runtime.backoff_limit(job)) is not None:
            return replace(job, policy=msgspec.structs.replace(policy, backoff_limit=limit))
        return job

    job = with_policy(spec.policy())
    defaults = status.tracking.default_policy if status.conditions else settings.default_policy
    if defaults is None:
        return job
    return with_policy(filled(spec.policy(), _suited(defaults, job), RunPolicy.__struct_fields__))


def read_manifest(kind: Kind[S], manifest: Json, settings: Settings) -> Job[S]:
    """Read a job that no API server has seen."""
    stored = msgspec.json.decode(msgspec.json.encode(manifest), type=StoredJob)
    job = read_job(kind, msgspec.structs.replace(stored, status=msgspec.Raw(b"{}")), settings)
    name, namespace = trial_name(manifest["metadata"]), job.namespace or "default"
    metadata = msgspec.structs.replace(job.metadata, name=name, namespace=namespace)
    return replace(job, metadata=metadata)


def trial_name(metadata: Json) -> str:
    """The job's name, or one as long as the API server would make of its `generateName`."""
    return str(metadata.get("name") or metadata.get("generateName", "") + "xxxxx")


def _read_spec(kind: Kind[S], raw: msgspec.Raw) -> tuple[S, tuple[Problem, ...]]:
    written, schema = {"spec": msgspec.json.decode(raw)}, schema_of(kind.spec)
    # Our types pass templates through unread, and a looser CRD may have let anything into them.
    if has_shape(written["spec"], schema):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(written["spec"], kind.spec), ()
    fitting, problems = conform(written["spec"], schema, ("spec",))
    if has_shape(fitting, schema):
        problems = [p for p in problems if p.complaint == EMPTY or not _is_blank(written, p.path)]
    return msgspec.convert(fitting or {}, kind.spec), tuple(problems)


def _is_blank(written: Json, path: Path) -> bool:
    """Training Operator's schemas let any choice be an empty string, which is Go's "unset"."""
    value: Any = written
    for step in path:
        value = value.get(step) if isinstance(value, dict) else value[step]
    return bool(value == "")


def _suited(defaults: RunPolicy, job: Job[Any]) -> RunPolicy:
    """The administrator's defaults, less any that would make this job invalid."""
    if not job.needs_everyone:
        defaults = msgspec.structs.replace(defaults, restart_scope=None)
    if job.pool:
        return msgspec.structs.replace(defaults, service_scope=None, success_rules=None)
    for rule in defaults.success_rules or ():
        role = job.role_named(rule.role)
        if role is None or role.count < (rule.count or 1):
            return msgspec.structs.replace(defaults, success_rules=None)
    return defaults


def _names_own_scheduler(spec: RunSpec, settings: Settings) -> bool:
    """Such a scheduler may make its own gang of the job, and place no pod until all exist."""
    templates = (role.template for role in spec.replica_specs().values())
    names = {template.get("spec", {}).get("schedulerName") for template in templates}
    return bool(names - {None, "", "default-scheduler", settings.gang_scheduler})


def _read_roles(
    kind: Kind[Any], runtime: Runtime[Any], spec: RunSpec, policy: RunPolicy, in_order: bool
) -> dict[str, JobRole]:
    restart_policy = "OnFailure" if policy.restart_scope == "Group" else runtime.restart_policy
    roles = {}
    for written, given in spec.replica_specs().items():
        if len(written) > LONGEST_NAME:
            continue  # Validation refuses this name, and it must not get into the status.
        traits = kind.role(written) or Role(written)
        roles[traits.name] = JobRole(
            traits,
            path=kind.roles_path(written),
            count=traits.default_replicas if given.replicas is None else given.replicas,
            restart_policy=given.restart_policy or restart_policy,
            kubelet_may_retry=spec.kubelet_may_retry(),
            template=given.template,
            port=_job_port(kind, given),
            starts_after=runtime.starts_after.get(traits.name) if in_order else None,
            idle=traits.name in runtime.idle_roles,
        )
    known = [role.name for role in kind.roles if role.name in roles]
    return {name: roles[name] for name in [*known, *sorted(roles.keys() - known)]}


def _job_port(kind: Kind[Any], role: ReplicaSpec) -> int:
    if kind.port is None:
        return 0
    declared = (
        port["containerPort"]
        for container in role.template.get("spec", {}).get("containers", [])
        if container.get("name") == kind.container
        for port in container.get("ports", [])
        if port.get("name") == kind.port.name and "containerPort" in port
    )
    return int(next(declared, kind.port.number))
