"""Whether each installation's service account has every permission that its kinds need."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence

from muster.api.fields import Json
from muster.client.doctor.findings import Finding, ok, problem, unknown, warning
from muster.client.doctor.survey import Muster, Survey
from muster.install import rbac
from muster.install.kind_choice import EVERY_KIND
from muster.kube import reviews
from muster.kube.client import Client
from muster.kube.errors import Access

_FOR_QUEUES = [*rbac.FOR_QUEUES, *rbac.FOR_QUEUES_IN_CLUSTER]


async def check(survey: Survey) -> AsyncIterator[Finding]:
    if survey.local is not None:
        yield ok("a local cluster's operator is its administrator")
    elif not survey.musters:
        yield unknown("not checked, because no operator was found", remedy="")
    for muster in survey.musters:
        if muster.deployment:
            async for finding in _review(survey, muster, muster.deployment):
                yield finding
        else:
            yield unknown(
                f"no Deployment was found for {muster.title}, so its account is not known",
                "look for its MissingPermission events, or the metric muster_missing_permission",
            )


async def _review(survey: Survey, muster: Muster, deployment: Json) -> AsyncIterator[Finding]:
    client, home = survey.client, deployment["metadata"]["namespace"]
    account = deployment["spec"]["template"]["spec"].get("serviceAccountName", "default")
    who = f"the service account {home}/{account}"
    needed = list(_needed(muster, home, has_kueue=bool(survey.kueue_version)))
    remedy = "restore its roles with `muster install`, or with `helm upgrade` for a Helm release"
    if not (lacking := await _lacking(client, home, account, needed)):
        yield ok(f"{who} has all that it needs{f' in {home}' if muster.scope.namespace else ''}")
    elif muster.other_version:
        yield warning(f"{who} may not {lacking}, which another release may not need", remedy)
    else:
        yield problem(f"{who} may not {lacking}", remedy)

    if survey.kueue_version and muster.scope.namespace:
        needed = list(_accesses(rbac.FOR_QUEUES_IN_CLUSTER, ""))
        if lacking := await _lacking(client, home, account, needed):
            yield warning(
                f"{who} may not {lacking}, so a job that Muster queues would never start",
                "a cluster administrator can grant this; see 'Queues in a single-namespace "
                "installation' in docs/install.md",
            )


async def _lacking(client: Client, home: str, account: str, needed: Sequence[Access]) -> str:
    asking = (reviews.may_account(client, home, account, each) for each in needed[1:])
    # One review goes first, so that a user who may not ask is refused once, not a hundred times.
    answers = [await reviews.may_account(client, home, account, needed[0])]
    answers += await asyncio.gather(*asking)

    verbs = defaultdict[str, dict[str, None]](dict)
    for access, is_allowed in zip(needed, answers, strict=True):
        if not is_allowed:
            verbs[access.target][access.verb] = None
    return "; ".join(f"{', '.join(refused)} {target}" for target, refused in verbs.items())


def _needed(muster: Muster, home: str, has_kueue: bool) -> Iterator[Access]:
    scope = muster.scope
    kinds = [kind for kind in EVERY_KIND if kind.name.lower() in scope.kinds]
    has_gangs = any("gang-scheduler-name" in each for each in muster.args)
    granted = rbac.in_namespaces(kinds) + ([] if scope.namespace else rbac.in_cluster(kinds))
    if not has_kueue:
        granted = [each for each in granted if each not in _FOR_QUEUES]
    for access in _accesses(granted, scope.namespace):
        if has_gangs or access.resource != "podgroups":
            yield access
    yield from _accesses(rbac.IN_OWN_NAMESPACE, muster.lease.namespace if muster.lease else home)


def _accesses(permissions: Sequence[rbac.Permission], namespace: str) -> Iterator[Access]:
    for permission in permissions:
        for target in permission.resources.split():
            resource, _, group = target.partition(".")
            for verb in permission.verbs.split():
                for name in permission.names or [""]:
                    yield Access(verb, resource, group, namespace, name)
