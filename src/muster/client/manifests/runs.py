"""Expanding a schedule's manifest into the jobs of one run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from muster.api.problems import Path
from muster.client.manifests.manifest import Manifest
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.schedule import read_schedule_manifest


def with_one_run_each(manifests: Sequence[Manifest], time: datetime) -> list[Manifest]:
    return [job for m in manifests for job in (_run(m, time) if m.is_schedule else [m])]


def _run(manifest: Manifest, time: datetime) -> list[Manifest]:
    schedule = read_schedule_manifest(manifest.body)
    return [
        replace(
            manifest,
            body=schedule.job(step, schedule.run_at(time), time),
            kind=KINDS.get(step.kind),
            warnings=manifest.warnings if step is schedule.steps[0] else [],
            origin=partial(_within, step.path),
        )
        for step in schedule.steps
    ]


def _within(template: Path, path: Path) -> Path:
    return (*template, *path)
