"""Whether the cluster has Kueue, which kinds it handles itself, and whether it lacks a setting."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from muster.api import kueue
from muster.client.doctor import default_queues, trials
from muster.client.doctor.findings import Finding, ok, problem, unknown, warning
from muster.client.doctor.survey import Survey
from muster.client.jobs.lookup import ClusterObject
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, has_kind, preferred_version
from muster.kube.errors import ApiError
from muster.model.kind import Kind

# Kueue's webhooks have names such as mpod.kb.io, behind a Service that is named after Kueue.
_SILENT = re.compile(r"(failed calling|conversion) webhook .*(\.kb\.io|kueue)")


async def check(survey: Survey) -> AsyncIterator[Finding]:
    if not survey.kueue_version:
        yield await _without_kueue(survey.client)
        return
    yield ok(f"it is installed, and Muster uses its API {survey.kueue_version}")
    try:
        async for finding in _by_dry_runs(survey):
            yield finding
    except ApiError as error:
        if error.denied or error.is_outage:
            raise
        if _SILENT.search(str(error)):
            yield problem(
                f"it does not answer, so no queued job can start: {error}",
                "look at Kueue's pods, usually with `kubectl -n kueue-system describe pods`",
            )
        else:
            yield unknown(f"a dry run was refused: {error}", "try another namespace, with -n")


async def _without_kueue(client: Client) -> Finding:
    with suppress(UnknownKindError):
        if (version := await preferred_version(client, kueue.GROUP)) not in kueue.API_VERSIONS:
            return problem(
                f"it serves {version}, which Muster cannot use, so queue labels have no effect",
                f"install a Kueue that serves {' or '.join(kueue.API_VERSIONS)}",
            )
    return ok("it is not installed, so a job with a queue label runs at once")


async def _by_dry_runs(survey: Survey) -> AsyncIterator[Finding]:
    client, namespace = survey.client, survey.namespace or survey.client.namespace
    try:
        await trials.try_workload(client, namespace, survey.kueue_version)
    except ApiError as error:
        if not error.denied:  # Few people may create Workloads. The jobs' dry runs need less.
            raise
    kinds = await _kinds(survey)
    answers = await asyncio.gather(*(_is_kueues(client, namespace, kind) for kind in kinds))
    theirs = [kind for kind, answer in zip(kinds, answers, strict=True) if answer]
    ours = [kind for kind in kinds if kind not in theirs]
    yield ok(f"it handles {_names(theirs)} itself, and Muster queues {_names(ours)}")
    if theirs and not await _has_admission_gates(client, namespace, theirs[0]):
        yield warning(
            "it ignores admission gates, so it may briefly admit a job that waits for a "
            "dependency or a turn, and preempt other jobs for it",
            "turn on Kueue's feature gate AdmissionGatedBy, which is on by default from 0.19",
        )
    async for finding in default_queues.check(survey, ours):
        yield finding


async def _kinds(survey: Survey) -> list[Kind[Any]]:
    """The kinds of job that an operator runs, or with none in sight, that the cluster serves."""
    run = {name for scope in survey.scopes for name in scope.kinds}
    kinds = (kind for kind in KINDS.values() if not run or kind.name.lower() in run)
    return [kind for kind in kinds if await has_kind(survey.client, kind.api_version, kind.name)]


async def _is_kueues(client: Client, namespace: str, kind: Kind[Any]) -> bool:
    """Kueue's integration for a kind suspends each labelled job as it is created."""
    stored = ClusterObject(await trials.try_job(client, namespace, kind, {}))
    return bool(stored.job.policy.suspend)


async def _has_admission_gates(client: Client, namespace: str, kind: Kind[Any]) -> bool:
    """Kueue checks the annotation only if the feature is on, and then refuses a doubled gate."""
    doubled = {kueue.ADMISSION_GATES: f"{kueue.OUR_GATE},{kueue.OUR_GATE}"}
    try:
        await trials.try_job(client, namespace, kind, doubled)
    except ApiError as error:
        if kueue.ADMISSION_GATES not in str(error):
            raise
        return True
    return False


def _names(kinds: Sequence[Kind[Any]]) -> str:
    return ", ".join(kind.name for kind in kinds) or "no kind"
