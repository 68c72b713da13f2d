"""Whether the cluster has the CRD of each kind that Muster runs, with all the operator's fields."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator

from muster.client.doctor.findings import Finding, ok, problem, unknown, warning
from muster.client.doctor.survey import Survey
from muster.install.crd_fields import CrdState, crd_state, parts_of
from muster.install.crds import crd
from muster.install.kind_choice import EVERY_KIND
from muster.install.objects import VERSION
from muster.install.resources import crd_name
from muster.kube.client import Client
from muster.kube.discovery import has_kind
from muster.kube.errors import ApiError
from muster.kube.resources import CRDS
from muster.model.kind import CustomResource

INSTALL = "run `muster install --crds`"


async def check(survey: Survey) -> AsyncIterator[Finding]:
    run = {kind for scope in survey.scopes for kind in scope.kinds}
    kinds = [kind for kind in EVERY_KIND if not run or kind.name.lower() in run]
    by_state = defaultdict(list)
    states = await asyncio.gather(*(_state(survey.client, kind) for kind in kinds))
    for kind, state in zip(kinds, states, strict=True):
        by_state[state].append(kind.name)
    # With no operator in sight, a kind that is absent or foreign may have been left out on purpose.
    usable = {CrdState.CURRENT, CrdState.UNREADABLE, CrdState.OLDER}
    is_optional = not run and bool(by_state.keys() & usable)
    for state in (each for each in CrdState if each in by_state):
        yield _finding(survey, state, ", ".join(by_state[state]), is_optional)


def _finding(survey: Survey, state: CrdState, kinds: str, is_optional: bool) -> Finding:
    other = next(filter(None, (each.other_version for each in survey.musters)), "")
    match state:
        case CrdState.CURRENT | CrdState.OLDER if other:
            have = "have" if state is CrdState.CURRENT else "lack some of"
            return unknown(
                f"{kinds}: they {have} the fields of {VERSION}, but the operator is {other}",
                "use the operator's own release of this command, or upgrade with `muster install`",
            )
        case CrdState.CURRENT:
            return ok(f"{kinds}: as in Muster {VERSION}")
        case CrdState.UNREADABLE:
            return unknown(f"{kinds}: served, but you may not read the CRDs to compare them")
        case CrdState.OLDER:
            return problem(f"{kinds}: older than Muster {VERSION}, so fields are dropped", INSTALL)
        case CrdState.OTHER_API_VERSION:
            return warning(
                f"{kinds}: the CRD serves only another operator's API, so Muster skips the kind",
                "leave it out with `muster install --kinds`",
            )
    cause = "not installed" if state is CrdState.MISSING else "the CRD lacks Muster's fields"
    if is_optional:
        return warning(f"{kinds}: {cause}", f"if Muster is to run them, {INSTALL}")
    return problem(f"{kinds}: {cause}", INSTALL)


async def _state(client: Client, kind: CustomResource) -> CrdState:
    try:
        stored = await client.get(CRDS, None, crd_name(kind))
    except ApiError as error:
        if error.code != 403:
            raise
        return (
            CrdState.UNREADABLE
            if await has_kind(client, kind.api_version, kind.name)
            else CrdState.MISSING
        )
    if stored is None:
        return CrdState.MISSING
    state = crd_state(kind, stored, parts_of(kind, crd(kind)) or {})
    is_ours = state in (CrdState.CURRENT, CrdState.OLDER)
    if is_ours and not await has_kind(client, kind.api_version, kind.name):
        return CrdState.MISSING
    return state
