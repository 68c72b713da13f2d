"""Kubeconfigs, and service accounts with real tokens and chosen RBAC permissions."""

import msgspec
import yaml

from muster.kube.resources import Resource
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
REVIEWS = Resource("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", False)


def write_kubeconfig(path, config, *, cluster=None, user=None, namespace=None):
    """`cluster` overrides some fields of the cluster entry. `user` replaces the user entry."""

    def fields(entry):
        return {name: value for name, value in msgspec.to_builtins(entry).items() if value}

    context = {"cluster": "c", "user": "u", "namespace": namespace}
    content = {
        "current-context": "x",
        "contexts": [{"name": "x", "context": context}],
        "clusters": [{"name": "c", "cluster": fields(config.cluster) | (cluster or {})}],
        "users": [{"name": "u", "user": fields(config.user) if user is None else user}],
    }
    path.write_text(yaml.safe_dump(content))
    return path


def new_token(api, account):
    """Create a service account, and return a token for it and its user name."""
    api.create({"kind": "ServiceAccount", "metadata": {"name": account}})
    issued = api.request("POST", "ServiceAccount", account, {"spec": {}}, "token")
    return issued["status"]["token"], f"system:serviceaccount:{api.namespace}:{account}"


def grant(api, user, permissions):
    """`permissions` maps `plural[/subresource][.group]` to verbs, in the test's namespace."""
    rules = []
    for name, verbs in permissions.items():
        resource, _, group = name.partition(".")
        rules.append({"apiGroups": [group], "resources": [resource], "verbs": verbs.split()})
    metadata = {"generateName": "granted-"}
    role = api.create({"kind": "Role", "metadata": metadata, "rules": rules})
    reference = {"apiGroup": RBAC, "kind": "Role", "name": role["metadata"]["name"]}
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    api.create(
        {"kind": "RoleBinding", "metadata": metadata, "roleRef": reference, "subjects": subjects}
    )
    request = {"namespace": api.namespace, "group": group, "resource": resource}
    review = {"spec": {"user": user, "resourceAttributes": request | {"verb": verbs.split()[0]}}}
    eventually(lambda: api.call(api.client.create(REVIEWS, None, review))["status"]["allowed"])
