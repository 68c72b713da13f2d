"""The border: a stored object goes in, and a `Job` comes out, with every default applied."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec

from muster.api.conformance import conform, has_shape, salvage
from muster.api.fields import Json
from muster.api.indexes import Indexes
from muster.api.objects import StoredJob, is_plausible
from muster.api.pods import STAMP_DIGITS
from muster.api.policy import RunPolicy
from muster.api.problems import Path, Problem
from muster.api.schema import schema_of
from muster.api.settings import Settings
from muster.api.spec import ReplicaSpec, RunSpec, filled
from muster.api.status import RoleRecord, Status
from muster.kinds.job import Job, JobRole
from muster.kinds.kind import Kind, Role, S
from muster.kinds.validation import LONGEST_NAME

# A count that is stamped on pods must have room to rise, and still be read back from them.
_LARGEST_COUNT = 10 ** (STAMP_DIGITS - 1)
_COUNT = re.compile(f"[0-9]{{1,{STAMP_DIGITS - 1}}}")


def read_job(kind: Kind[S], stored: StoredJob, settings: Settings) -> Job[S]:
    """Never refuses a job: one that is wrong may have pods, and results, all the same."""
    spec, unreadable = _read_spec(kind, stored.spec)
    status = _read_status(kind, stored.status)

    def with_policy(policy: RunPolicy) -> Job[S]:
        if policy.backoff_limit is None:
            policy = msgspec.structs.replace(policy, backoff_limit=kind.backoff_limit(spec))
        roles = _read_roles(kind, spec, policy)
        return Job(kind, stored.metadata, spec, roles, policy, status, settings, unreadable)

    job = with_policy(spec.policy())
    defaults = status.tracking.default_policy if status.conditions else settings.default_policy
    if defaults is None:
        return job
    return with_policy(filled(spec.policy(), _suited(defaults, job), RunPolicy.__struct_fields__))


def read_manifest(kind: Kind[S], manifest: Json, settings: Settings) -> Job[S]:
    """Read a job that no API server has seen."""
    stored = msgspec.json.decode(msgspec.json.encode(manifest), type=StoredJob)
    job = read_job(kind, msgspec.structs.replace(stored, status=msgspec.Raw(b"{}")), settings)
    name = job.name or manifest["metadata"].get("generateName", "") + "xxxxx"
    metadata = msgspec.structs.replace(
        job.metadata, name=name, namespace=job.namespace or "default"
    )
    return replace(job, metadata=metadata)


def _read_spec(kind: Kind[S], raw: msgspec.Raw) -> tuple[S, tuple[Problem, ...]]:
    written, schema = {"spec": msgspec.json.decode(raw)}, schema_of(kind.spec)
    # Our types pass templates through unread, and a looser CRD may have let anything into them.
    if has_shape(written["spec"], schema):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(written["spec"], kind.spec), ()
    fitting, problems = conform(written["spec"], schema, ("spec",))
    if has_shape(fitting, schema):
        problems = [each for each in problems if not _is_blank(written, each.path)]
    return msgspec.convert(fitting or {}, kind.spec), tuple(problems)


def _read_status(kind: Kind[Any], raw: msgspec.Raw) -> Status:
    """Others can write it too. What we cannot have written is taken as unset."""
    status = salvage(raw, kind.status)
    tracking = status.tracking
    for part in (status, tracking):
        for name in part.__struct_fields__:
            value = getattr(part, name)
            if isinstance(value, datetime) and not is_plausible(value):
                setattr(part, name, None)
            elif isinstance(value, int) and not 0 <= value < _LARGEST_COUNT:
                setattr(part, name, 0)
    if tracking.ended_by and not is_plausible(tracking.ended_by.time):
        tracking.ended_by = None
    tracking.roles = {name: _sound(record) for name, record in tracking.roles.items()}
    return status


def _sound(record: RoleRecord) -> RoleRecord:
    def indexes(text: str) -> str:
        try:
            Indexes.parse(text)
        except ValueError:
            return ""
        return text

    def counts(written: dict[str, str]) -> dict[str, str]:
        return {n: text for n, text in written.items() if _COUNT.fullmatch(n) and indexes(text)}

    results = indexes(record.succeeded), indexes(record.failed)
    return RoleRecord(*results, counts(record.incarnations), counts(record.charges))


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


def _read_roles(kind: Kind[Any], spec: RunSpec, policy: RunPolicy) -> dict[str, JobRole]:
    restart_policy = "OnFailure" if policy.restart_scope == "Group" else kind.restart_policy
    roles = {}
    for written, given in spec.replica_specs().items():
        if len(written) > LONGEST_NAME:
            continue  # It is refused, and the status that says so must not have to carry it.
        traits = kind.role(written) or Role(written)
        roles[traits.name] = JobRole(
            traits,
            path=kind.roles_path(written),
            count=traits.default_replicas if given.replicas is None else given.replicas,
            restart_policy=given.restart_policy or restart_policy,
            in_place=spec.retries_in_place(),
            template=given.template,
            port=_job_port(kind, given),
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
