"""The Kubernetes REST API on top of a `Store`, for the simulator and for `PaperWorld`."""

import re

import msgspec

from muster.api.settings import Settings
from muster.controller.resources import owned_resources
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube.client import Client, Verbs
from muster.kube.errors import ApiError
from muster.kube.resources import EVENTS, NODES, RESOURCE_QUOTAS
from tests.support.kueue import setups
from tests.support.store import at_version, label, name_of

_WITH_POD_GROUPS = Settings(gang_scheduler="volcano")
_OTHERS = EVENTS, NODES, RESOURCE_QUOTAS, setups.PRIORITY_CLASSES
_RESOURCES = {
    each.plural: each
    for kind in CUSTOM_RESOURCES.values()
    for each in (*_OTHERS, job_resource(kind), *owned_resources(kind, _WITH_POD_GROUPS))
}
_KUEUE_KINDS = {each.plural: each.kind for each in setups.resources().values()}
_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]
_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/?([^/]*)/?([^/]*)/?([^/]*)")
_SELECTOR = re.compile(r"([^ =]+)(?:=(.*)| (in|notin) \((.*)\))?")


def client_on(transport):
    """Return the production client, with this stand-in for its HTTP transport."""
    client = Client.__new__(Client)  # Its constructor would open an HTTP session.
    Verbs.__init__(client, transport, dict)
    return client


def kind_at(path):
    plural = _PATH.fullmatch(path)[1]
    return _KUEUE_KINDS.get(plural) or _RESOURCES[plural].kind


def respond(store, method, path, query, body, content_type):
    """Carry out one of the operator's requests, and return the body of the response."""
    return msgspec.json.encode(_serve(store, method, path, query, body, content_type))


def watch_event(change, query):
    """Return the type and object that a watch with this query reports for a change, if any."""
    before, after = (each and _is_selected(each, query) for each in (change.old, change.new))
    if after:
        return "MODIFIED" if before else "ADDED", change.new
    return ("DELETED", at_version(change.old, change.version)) if before else None


def watch_line(type_, found):
    return msgspec.json.encode({"type": type_, "object": found}) + b"\n"


def _serve(store, method, path, query, body, content_type):
    if path.startswith(f"/apis/{setups.GROUP}"):
        version = next((each.api_version for each in store.installed), None)
        if version and path == f"/apis/{setups.GROUP}":
            only = {"groupVersion": version, "version": version.partition("/")[2]}
            return {"versions": [only], "preferredVersion": only}
        if not version or not path.startswith(f"/apis/{version}"):
            raise ApiError(404, "NotFound", "the server could not find the requested resource")
    if not (parts := _PATH.fullmatch(path)):
        raise ApiError(404, "NotFound")  # This cluster has no API groups but the usual ones.
    plural, name, subresource = parts.groups()
    if not plural:
        return _discovery(path, [*_RESOURCES.values(), *store.installed])
    if plural not in _RESOURCES and plural not in _KUEUE_KINDS:
        raise ApiError(403, "Forbidden")
    kind = kind_at(path)
    if kind == "Workload":  # A write changes either its status or the rest of it.
        body = {
            f: v for f, v in body.items() if f == "metadata" or (f == "status") == bool(subresource)
        }
    match method:
        case "GET" if not name:
            return _page(store, kind, query)
        case "GET" if found := store.get(kind, name):
            return found
        case "POST":
            return store.create("operator", body, dry_run="dryRun" in query)
        case "PUT":
            return store.replace("operator", kind, name, body, subresource)
        case "PATCH":
            return store.patch("operator", kind, name, body, "strategic" in content_type)
        case "DELETE":
            conditions, grace = body["preconditions"], body["gracePeriodSeconds"]
            return store.delete("operator", kind, name, conditions, grace)
    raise ApiError(404, "NotFound")


def _page(store, kind, query):
    """Unlike a real server's, a later page shows the store as it is by then."""
    later = (each for each in store.list(kind) if name_of(each) > query.get("continue", ""))
    items = [each for each in later if _is_selected(each, query)]
    page, metadata = items[: query.get("limit")], {"resourceVersion": str(store.version)}
    if len(page) < len(items):
        metadata |= {"continue": name_of(page[-1]), "remainingItemCount": len(items) - len(page)}
    return {"metadata": metadata, "items": page}


def _discovery(path, resources):
    there = [each for each in resources if path.endswith(f"/{each.api_version}")]
    entries = [{"name": r.plural, "kind": r.kind, "namespaced": r.namespaced} for r in there]
    return {"resources": [each | {"verbs": _VERBS} for each in entries]}


def _is_selected(found, query):
    for term in filter(None, query.get("fieldSelector", "").split(",")):
        if found.get("status", {}).get("phase") == term.removeprefix("status.phase!="):
            return False
    if not query.get("labelSelector"):
        return True
    key, value, operator, values = _SELECTOR.fullmatch(query["labelSelector"]).groups()
    if operator:
        return (label(found, key) in values.split(",")) == (operator == "in")
    return label(found, key) == value if value else label(found, key) is not None
