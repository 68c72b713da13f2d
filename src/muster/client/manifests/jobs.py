"""Checking one of our jobs, as the API server and then the operator would."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from muster.api.conformance import conform
from muster.api.fields import Fields, Json
from muster.api.problems import Notice, Path, Problem, beyond, did_you_mean
from muster.api.schema import schema_of
from muster.api.settings import Settings
from muster.client.manifests.conversion import upgrade, warn_of_old_defaults
from muster.client.manifests.hooks import as_hook
from muster.client.manifests.manifest import Manifest
from muster.client.manifests.queues import queue_notices
from muster.kinds.registry import KINDS
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import Schedule, read_schedule_manifest
from muster.model import validation
from muster.model.kind import Kind
from muster.model.notices import notices
from muster.model.reading import read_manifest

_PARTS = ("apiVersion", "kind", "metadata", "spec")


def check_job(manifest: Manifest, kind: Kind[Any], found: list[Problem]) -> list[Problem]:
    """Return the job's problems that are not in `found`.

    The body is converted to the current API version, and its invalid values are removed.
    """
    body = manifest.body
    schema_problems = _unknown_fields(body, kind.spec)
    if not isinstance(body.get("spec"), dict):
        complaint = f"is required, as a mapping with {kind.roles_field or 'template'}"
        return [*schema_problems, Problem(("spec",), complaint)]
    if old_shape := upgrade(manifest, kind):
        return schema_problems + old_shape
    body["spec"], wrong = conform(body["spec"], schema_of(kind.spec), ("spec",))
    schema_problems += wrong

    known = (*found, *schema_problems)
    job = replace(read_manifest(kind, {"metadata": {}} | body, Settings()), unreadable=known)
    problems = validation.problems(job)[len(known) :]
    if not known and not problems:
        manifest.warnings += _warnings(manifest, (), [*notices(job), *queue_notices(job)])
        manifest.warnings += map(manifest.locate, as_hook(body, kind.name))
        if manifest.outdated and kind.roles_field:
            warn_of_old_defaults(manifest, kind)
    return schema_problems + beyond(known, problems)


def check_schedule(manifest: Manifest, found: list[Problem]) -> list[Problem]:
    """Return the schedule's problems that are not in `found`."""
    schedule = read_schedule_manifest(manifest.body)
    unknown = _unknown_fields(manifest.body, type(schedule.spec))
    problems = unknown + beyond(found, checks.problems(schedule))
    if not found and not problems:
        manifest.warnings += _warnings(manifest, (), checks.notices(schedule))
        manifest.warnings += _warnings_of_templates(manifest, schedule)
    return problems


def _warnings_of_templates(manifest: Manifest, schedule: Schedule) -> Iterator[str]:
    """Yield the warnings that, in a cluster, would be events on the jobs of each run."""
    for step in schedule.steps:
        if kind := KINDS.get(step.kind):
            body = schedule.job(step, schedule.run_at(checks.SOME_TICK), checks.SOME_TICK)
            job = read_manifest(kind, body, Settings())
            yield from _warnings(manifest, step.path, [*notices(job), *queue_notices(job)])


def _warnings(manifest: Manifest, path: Path, found: Iterable[Notice]) -> list[str]:
    return [f"{manifest.where(path)}: {each.message}" for each in found]


def _unknown_fields(body: Json, spec: type[Fields]) -> list[Problem]:
    def hint(name: str) -> str:
        if name in schema_of(spec)["properties"]:
            return f"; did you mean spec.{name}?"
        return did_you_mean(name, _PARTS)

    return [Problem((name,), f"is not a field{hint(name)}") for name in body if name not in _PARTS]
