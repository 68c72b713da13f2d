"""Asking the cluster about itself, such as whether it has the CRD and permissions for a kind."""

from typing import NamedTuple

import structlog

from muster.api.schema import schema_of
from muster.controller.options import Options
from muster.controller.resources import owned_resources
from muster.install.crd_fields import CrdState, crd_state, served_schemas
from muster.install.resources import crd_name, job_resource
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import CRDS, PODS, SERVICES, Resource
from muster.model.kind import CustomResource, Kind

log = structlog.get_logger()

INSTALL = "run `muster install --crds`"
LEAVE_OUT = "to do without this kind and this warning, list the others in --kinds"


class Unmet(NamedTuple):
    advice: str
    forbidden: bool = False
    """True if a permission is missing. The kind's jobs may then still exist, unseen."""


async def unmet_requirement(client: Client, kind: CustomResource, options: Options) -> Unmet | None:
    """Say why this kind cannot run here and what to do about it, or return None if it can."""
    try:
        crd = await client.get(CRDS, None, crd_name(kind))
    except ApiError as error:
        if error.code != 403:
            raise
        crd = None  # Without this permission, an old schema shows at the first status write.
    if crd:
        ours = {"status": schema_of(kind.status)} if isinstance(kind, Kind) else {}
        state = crd_state(kind, crd, ours)
        if state is CrdState.OTHER_API_VERSION:
            served = ", ".join(served_schemas(crd)) or "no version"
            owner = "belongs to another operator"
            return Unmet(f"its CRD serves only {served}, and {owner}; {LEAVE_OUT}")
        if state is CrdState.NOT_MUSTERS:
            return Unmet(f"its CRD lacks Muster's fields; {INSTALL}")
        if state is CrdState.OLDER:
            log.warning(f"the CRD of {kind.name} is older than this operator; {INSTALL}")
    try:
        if not await is_served(client, job_resource(kind), options.namespace) and not crd:
            return Unmet(f"its CRD is not installed; {INSTALL}")
        for resource in owned_resources(kind, options.settings):
            if resource not in (PODS, SERVICES):  # Every kind needs these, so none is skipped.
                await is_served(client, resource, options.namespace)
    except ApiError as error:
        if error.code != 403:
            raise
        return Unmet(f"{error}; grant that right, or, {LEAVE_OUT}", forbidden=True)
    return None


async def is_served(client: Client, resource: Resource, namespace: str | None) -> bool:
    try:
        await client.transport.request("GET", resource.path(namespace), {"limit": 1})
    except ApiError as error:
        if error.not_found:
            return False
        raise
    return True


async def assigns_users(client: Client) -> bool:
    """True on OpenShift, whose security context constraints give each container its user ID."""
    try:
        await client.transport.request("GET", "/apis/security.openshift.io")
    except ApiError as error:
        if error.code in (403, 404):
            return False
        raise
    return True
