"""A stored ScheduledJob, and the jobs that make one of its runs."""

import hashlib
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from muster.api import kueue, labels
from muster.api.conformance import conform, salvage
from muster.api.dependencies import Dependency
from muster.api.fields import Json
from muster.api.objects import Metadata, StoredJob, is_plausible
from muster.api.problems import Path, Problem
from muster.api.schema import schema_of
from muster.kinds.batch import BATCH
from muster.kinds.registry import API_VERSIONS, KINDS
from muster.kinds.scheduled.cron import Cron, time_zone
from muster.kinds.scheduled.spec import ScheduleStatus, Spec, Template
from muster.model.environment import set_variables
from muster.model.graph import dependents_first
from muster.model.job import all_containers
from muster.model.reading import trial_name
from muster.model.stored_status import unset_implausible
from muster.model.variables import Env

# A schedule has no pods to queue, so on a schedule these labels can only be meant for its jobs.
_FOR_RUNS = (kueue.QUEUE, kueue.PRIORITY_CLASS)


@dataclass(frozen=True, eq=False)
class Step:
    """One of a schedule's job templates."""

    template: Template
    path: Path
    name: str
    """The name is empty for a schedule's single `jobTemplate`."""

    @property
    def kind(self) -> str:
        return self.template.kind or BATCH.name

    def name_in(self, run: str) -> str:
        return f"{run}-{self.name}" if self.name else run

    @property
    def node_lost_seconds(self) -> int | None:
        seconds: int | None = self.template.spec.get("runPolicy", {}).get("nodeLostSeconds")
        return seconds

    @property
    def run_after(self) -> list[Dependency]:
        written = self.template.spec.get("runPolicy", {}).get("runAfter", [])
        return msgspec.convert(written, list[Dependency], strict=False)


@dataclass(frozen=True, eq=False)
class Schedule:
    metadata: Metadata
    spec: Spec
    status: ScheduleStatus
    unreadable: tuple[Problem, ...] = ()

    @cached_property
    def steps(self) -> list[Step]:
        if self.spec.job_template:
            return [Step(self.spec.job_template, ("spec", "jobTemplate"), "")]
        return [
            Step(each, ("spec", "jobTemplates", position), each.metadata.get("name", ""))
            for position, each in enumerate(self.spec.job_templates)
        ]

    @cached_property
    def cron(self) -> Cron | None:
        try:
            return Cron.parse(self.spec.schedule, time_zone(self.spec.time_zone))
        except ValueError:
            return None

    @cached_property
    def trigger(self) -> str:
        """A digest of the trigger annotation, if the schedule has one."""
        asked = self.metadata.annotations.get(labels.TRIGGER)
        return digest(asked) if asked else ""

    def layout(self, run: str) -> str:
        return layout_of((step.kind, step.name_in(run)) for step in self.steps)

    def run_at(self, tick: datetime) -> str:
        return f"{self.metadata.name}-{int(tick.timestamp()) // 60}"

    # The methods below require templates that have the right shape.

    def sibling(self, dependency: Dependency) -> Step | None:
        step = None if dependency.cluster else self._steps_by_name.get(dependency.name)
        return step if step and dependency.admits(API_VERSIONS[step.kind], step.kind) else None

    @cached_property
    def _steps_by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @cached_property
    def graph(self) -> dict[Step, list[Step]]:
        return {step: list(filter(None, map(self.sibling, step.run_after))) for step in self.steps}

    def jobs(self, run: str, time: datetime) -> list[Json]:
        return [self.job(step, run, time) for step in dependents_first(self.graph)]

    def job(self, step: Step, run: str, time: datetime) -> Json:
        ours = {labels.SCHEDULED_JOB: self.metadata.name, labels.RUN: run}
        variables: Env = {"MUSTER_RUN": run, "MUSTER_SCHEDULED_TIME": f"{time:%Y-%m-%dT%H:%M:%SZ}"}
        spec, theirs = deepcopy(step.template.spec), step.template.metadata
        for pod in _pod_templates(step.kind, spec):
            _mark(pod, ours, variables)
        for position, dependency in enumerate(step.run_after):
            if other := self.sibling(dependency):
                place = {"name": other.name_in(run), "kind": other.kind}
                spec["runPolicy"]["runAfter"][position] |= place
        inherited = {key: text for key, text in self.metadata.labels.items() if key in _FOR_RUNS}
        metadata = {
            "name": step.name_in(run),
            "namespace": self.metadata.namespace,
            "labels": inherited | theirs.get("labels", {}) | ours,
            "annotations": theirs.get("annotations", {}),
        }
        head = {"apiVersion": API_VERSIONS[step.kind], "kind": step.kind}
        metadata = {field: value for field, value in metadata.items() if value}
        return head | {"metadata": metadata, "spec": spec}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:7]


def layout_of(jobs: Iterable[tuple[str, str]]) -> str:
    """A short digest of these kinds and names."""
    return digest(" ".join(sorted(f"{kind}/{name}" for kind, name in jobs)))


def triggered_run(schedule: str, trigger_digest: str) -> str:
    return f"{schedule}-t{trigger_digest}"


def _pod_templates(kind: str, spec: Json) -> list[Json]:
    field = KINDS[kind].roles_field if kind in KINDS else ""
    holders: list[Any] = list(spec.get(field, {}).values()) if field else [spec]
    return [holder["template"] for holder in holders if "template" in holder]


def _mark(pod: Json, run_labels: dict[str, str], variables: Env) -> None:
    metadata = pod.setdefault("metadata", {})
    metadata["labels"] = metadata.get("labels", {}) | run_labels
    for container in all_containers(pod.get("spec", {})):
        set_variables(container, variables)


def read_schedule(stored: StoredJob) -> Schedule:
    """This accepts any spec, because an invalid schedule may still have runs to look after."""
    written = _without_nulls(msgspec.json.decode(stored.spec))
    fitting, problems = conform(written, schema_of(Spec), ("spec",))
    status = salvage(stored.status, ScheduleStatus)
    status.tracking.runs = [run for run in status.tracking.runs if is_plausible(run.time)]
    unset_implausible(status, status.tracking, *status.tracking.runs)
    return Schedule(stored.metadata, msgspec.convert(fitting or {}, Spec), status, tuple(problems))


def read_schedule_manifest(body: Json) -> Schedule:
    """Read a schedule that no API server has seen."""
    metadata = body.get("metadata", {})
    written = {
        "metadata": metadata | {"name": trial_name(metadata)},
        "spec": body.get("spec") or {},
    }
    return read_schedule(msgspec.json.decode(msgspec.json.encode(written), type=StoredJob))


def _without_nulls(value: Any) -> Any:
    """The API server takes a null as an unset field, but leaves nulls in a template's spec."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
