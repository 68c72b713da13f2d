"""Whether Kueue would queue the pods of Muster's jobs one by one, which can deadlock a job.

In a namespace that has a LocalQueue named `default`, Kueue does that to every pod, unless the pod's
owner has a queue label and is of a kind that Kueue's configuration lists.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import yaml

from muster.api import kueue
from muster.api.fields import Json
from muster.client.doctor import trials
from muster.client.doctor.findings import Finding, ok, problem, unknown
from muster.client.doctor.survey import Survey, visible_namespace
from muster.install.kueue_api import local_queues
from muster.install.resources import crd_name, job_resource
from muster.kube.client import Client
from muster.kube.errors import Access, ApiError
from muster.kube.resources import CONFIG_MAPS
from muster.model.kind import Kind
from muster.plan.messages import some_of

SETTING = "integrations.externalFrameworks"
CONFIGURATION = "kueue-system", "kueue-manager-config"
MOST_TRIED = 5
"""Kueue's configuration can exempt a namespace, so more than one may have to be tried."""


class Listing(Enum):
    """What is known of a kind's entry in the setting."""

    MISSING = auto()
    UNREADABLE = auto()
    """The kind is listed, but Kueue may not read its jobs."""
    UNKNOWN = auto()
    LISTED = auto()


async def check(survey: Survey, kinds: Sequence[Kind[Any]]) -> AsyncIterator[Finding]:
    """`kinds` are those that Muster queues. This yields nothing if no namespace is affected."""
    client, namespaces = survey.client, await _with_default_queue(survey)
    tried = namespaces[:MOST_TRIED] if kinds else []
    affected = [each for each in tried if _is_queued(await trials.try_pod(client, each))]
    if not affected:
        return
    where = some_of([*affected, *namespaces[MOST_TRIED:]])
    configured = await _configured(client)
    found = await asyncio.gather(*(_listing(client, affected[0], k, configured) for k in kinds))
    by_listing = defaultdict(list)
    for kind, listing in zip(kinds, found, strict=True):
        by_listing[listing].append(kind)
    for listing in (each for each in Listing if each in by_listing):
        yield _finding(listing, by_listing[listing], f"a LocalQueue named default is in {where}")


def _finding(listing: Listing, kinds: Sequence[Kind[Any]], cause: str) -> Finding:
    names = ", ".join(kind.name for kind in kinds)
    entries = ", ".join(kueue.external_framework(kind.name, kind.api_version) for kind in kinds)
    resources = ", ".join(map(crd_name, kinds))
    match listing:
        case Listing.MISSING:
            return problem(
                f"{cause}, so Kueue queues the pods of these kinds one by one: {names}",
                f"add {entries} to {SETTING} in Kueue's configuration, let its service account "
                "get, list and watch those kinds, and restart it",
            )
        case Listing.UNREADABLE:
            return problem(
                f"it cannot read the jobs of {names}, so its webhook refuses their pods",
                f"let Kueue's service account get, list and watch {resources}",
            )
        case Listing.UNKNOWN:
            return unknown(
                f"{cause}, and it is not known whether Kueue leaves alone the pods of {names}",
                f"make sure that {SETTING} in Kueue's configuration has {entries}",
            )
    return ok(f"{cause}, and Kueue leaves alone the pods of labelled jobs of {names}")


async def _with_default_queue(survey: Survey) -> list[str]:
    resource = local_queues(survey.kueue_version)
    visible = await visible_namespace(survey, Access("list", resource.plural, kueue.GROUP))
    queues = await survey.client.list_all(resource, visible or None, fields="metadata.name=default")
    namespaces = sorted(each["metadata"]["namespace"] for each in queues)
    served = {scope.namespace for scope in survey.scopes} or {""}
    return [each for each in namespaces if served & {"", each}]


async def _listing(
    client: Client, namespace: str, kind: Kind[Any], configured: Sequence[object] | None
) -> Listing:
    """Ask the running Kueue where possible, because it reads its configuration only as it starts.

    The dry run is of a pod that belongs to a labelled job. If there is no such job, the pod's owner
    is made up. Kueue then refuses the pod if the kind is listed, but also if it merely has an
    integration for the kind that is switched off. Only the configuration tells those two apart.
    """
    labelled = await client.list_all(job_resource(kind), namespace, kueue.QUEUE)
    job = labelled[0]["metadata"] if labelled else {"name": trials.NAME, "uid": str(uuid.uuid4())}
    owner = {"apiVersion": kind.api_version, "kind": kind.name, "controller": True}
    try:
        pod = await trials.try_pod(client, namespace, owner | {k: job[k] for k in ("name", "uid")})
    except ApiError as error:
        if "webhook" not in str(error):
            raise
        if f'"{job["name"]}" not found' not in str(error):
            return Listing.UNREADABLE
        if configured is None:
            return Listing.UNKNOWN
        is_listed = kueue.external_framework(kind.name, kind.api_version) in configured
        return Listing.LISTED if is_listed else Listing.MISSING
    return Listing.MISSING if _is_queued(pod) else Listing.LISTED


def _is_queued(pod: Json) -> bool:
    return kueue.QUEUED_BY_ITSELF in pod["metadata"].get("labels", {})


async def _configured(client: Client) -> Sequence[object] | None:
    """The setting, if Kueue's ConfigMap is in its usual place and may be read."""
    with suppress(ApiError, yaml.YAMLError):
        stored = await client.get(CONFIG_MAPS, *CONFIGURATION) or {}
        match yaml.safe_load(stored.get("data", {}).get("controller_manager_config.yaml", "")):
            case {"integrations": {"externalFrameworks": list(entries)}}:
                return entries
            case {"kind": "Configuration"}:
                return []
    return None
