"""The table of checks. To add one, write a file with a `check` function, and list it here."""

import asyncio
from collections.abc import AsyncIterator, Callable

from muster.client.doctor import (
    definitions,
    held_pods,
    kubernetes,
    kueue,
    leadership,
    permissions,
    rivals,
    stalled_jobs,
    supervisors,
)
from muster.client.doctor.findings import Finding, problem, unknown
from muster.client.doctor.survey import Survey
from muster.kube.errors import ApiError, KubeError

Check = Callable[[Survey], AsyncIterator[Finding]]
"""A check yields at least one finding. It need not handle a request that is refused or fails."""

CHECKS: dict[str, Check] = {
    "Kubernetes": kubernetes.check,
    "CRDs": definitions.check,
    "Operator": leadership.check,
    "Permissions": permissions.check,
    "Other operators": rivals.check,
    "Kueue": kueue.check,
    "Supervisors": supervisors.check,
    "Jobs": stalled_jobs.check,
    "Finalizers": held_pods.check,
}


async def examine(survey: Survey) -> dict[str, list[Finding]]:
    results = await asyncio.gather(*(_run(check, survey) for check in CHECKS.values()))
    return dict(zip(CHECKS, results, strict=True))


async def _run(check: Check, survey: Survey) -> list[Finding]:
    findings = []
    try:
        async for finding in check(survey):
            findings.append(finding)
    except KubeError as error:
        if isinstance(error, ApiError) and error.code == 403:
            cause = f"you may not {error.denied}" if error.denied else error
            findings.append(unknown(f"not checked, because {cause}"))
        else:
            findings.append(problem(str(error), "see to the API server, and run this again"))
    return findings
