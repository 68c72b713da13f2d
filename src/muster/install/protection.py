"""Keeping tools and people from deleting the CRDs, which would delete every job of their kinds."""

from muster.api.fields import Json

KEEP_ANNOTATIONS = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
"""These annotations stop Argo CD, Helm and Flux from deleting an object whose source is removed."""

PROTECTED = "muster.dev/protected"
"""The label of the CRDs that the admission policy protects."""

_POLICY = "muster-protect-crds"


def crd_policy(labels: dict[str, str]) -> list[Json]:
    """An admission policy that refuses to delete our CRDs. kubectl ignores the annotations."""
    deletions = {
        "apiGroups": ["apiextensions.k8s.io"],
        "apiVersions": ["*"],
        "resources": ["customresourcedefinitions"],
        "operations": ["DELETE"],
    }
    refusal = {
        "expression": "false",
        "reason": "Forbidden",
        "message": "deleting this CRD would delete every job of its kind, in every namespace; "
        f"if you mean to, first remove its label {PROTECTED}",
    }
    match = {"resourceRules": [deletions], "objectSelector": {"matchLabels": {PROTECTED: "true"}}}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": match, "validations": [refusal]},
        "ValidatingAdmissionPolicyBinding": {"policyName": _POLICY, "validationActions": ["Deny"]},
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1"}
    return [
        head | {"kind": kind, "metadata": {"name": _POLICY, "labels": labels}, "spec": spec}
        for kind, spec in specs.items()
    ]
