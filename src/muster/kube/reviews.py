"""Asking the API server whether a request would be allowed. A review stores nothing."""

from muster.kube.client import Client, Json
from muster.kube.errors import Access
from muster.kube.resources import Resource

_VERSION = "authorization.k8s.io/v1"
_OF_SELF = Resource(_VERSION, "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
_OF_ANYONE = Resource(_VERSION, "SubjectAccessReview", "subjectaccessreviews", False)
_IN_NAMESPACE = Resource(_VERSION, "LocalSubjectAccessReview", "localsubjectaccessreviews")


async def may_i(client: Client, access: Access) -> bool:
    return await _is_allowed(client, _OF_SELF, access, {})


async def may_account(client: Client, namespace: str, account: str, access: Access) -> bool:
    """Ask about a service account. A namespace's admin may do so for requests in that namespace."""
    who = _account(namespace, account)
    return await _is_allowed(client, _IN_NAMESPACE if access.namespace else _OF_ANYONE, access, who)


async def may_account_read(client: Client, namespace: str, account: str, path: str) -> bool:
    """Ask about a path that belongs to no resource."""
    spec = _account(namespace, account) | {"nonResourceAttributes": {"verb": "get", "path": path}}
    return bool((await client.create(_OF_ANYONE, None, {"spec": spec}))["status"]["allowed"])


def _account(namespace: str, account: str) -> Json:
    groups = ["system:authenticated", "system:serviceaccounts"]
    return {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": [*groups, f"system:serviceaccounts:{namespace}"],
    }


async def _is_allowed(client: Client, review: Resource, access: Access, who: Json) -> bool:
    resource, _, subresource = access.resource.partition("/")
    attributes = access._asdict() | {"resource": resource, "subresource": subresource}
    body = {"spec": who | {"resourceAttributes": attributes}}
    return bool((await client.create(review, access.namespace, body))["status"]["allowed"])
