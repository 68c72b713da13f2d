"""Changing a manifest that was written for a large cluster, so that it runs on this machine."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from muster import quantities
from muster.api import kueue
from muster.api.fields import Json
from muster.api.problems import Problem
from muster.client.manifests import Manifest
from muster.client.run.templates import CLAIM, Template, templates

# These pod fields refer to things that only a real cluster has.
_PLACEMENT = (
    "affinity",
    "imagePullSecrets",
    "nodeName",
    "nodeSelector",
    "priorityClassName",
    "resourceClaims",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "serviceAccountName",
    "serviceAccount",
    "topologySpreadConstraints",
)


def fit(manifests: Sequence[Manifest], capacity: Mapping[str, str]) -> list[str]:
    """Edit the manifests so that all their pods fit at once, and describe each change."""
    changes, pods = list[str](), list(templates(manifests))
    for manifest in filter(lambda each: each.kind, manifests):
        changes += _out_of_the_queue(manifest)
    shares = _shares(pods, capacity)
    for pod in pods:
        for field in _PLACEMENT:
            if pod.spec.pop(field, None):
                changes.append(pod.locate((*pod.path, field), "is dropped"))
        for path, container in pod.containers():
            changes += (
                pod.locate((*path, "resources"), each) for each in _shrink(container, shares)
            )
        for path, claim in pod.absent_claims(manifests):
            changes.append(pod.locate(path, f"is empty; --mount {claim}=DIR would fill it"))
    for each in manifests:
        if each.body["kind"] == CLAIM and each.body.get("spec", {}).pop("storageClassName", None):
            changes.append(each.locate(Problem(("spec", "storageClassName"), "is dropped")))
    return changes


def _out_of_the_queue(manifest: Manifest) -> Iterator[str]:
    metadata, spec = manifest.body["metadata"], manifest.body["spec"]
    if metadata.get("labels", {}).pop(kueue.QUEUE, None):
        yield manifest.locate(Problem(("metadata", "labels", kueue.QUEUE), "is dropped"))
    for path, holder in ((("spec",), spec), (("spec", "runPolicy"), spec.get("runPolicy", {}))):
        for field in ("suspend", "managedBy"):
            if holder.pop(field, None):
                yield manifest.locate(Problem((*path, field), "is dropped"))


def _shares(pods: list[Template], capacity: Mapping[str, str]) -> dict[str, Fraction]:
    """For each resource that is short, the most that one container may request."""
    asks: dict[str, list[Fraction]] = {}
    for pod in pods:
        for _, container in pod.containers():
            for name, amount in _asked(container).items():
                asks.setdefault(name, []).extend([quantities.parse(amount)] * pod.count)
    shares = {}
    for name, amounts in asks.items():
        if sum(amounts) > (there := quantities.parse(capacity.get(name, "0"))):
            unit = _unit(name)
            shares[name] = math.floor(there / len(amounts) / unit) * unit
    return shares


def _unit(resource: str) -> Fraction:
    """The step to which a share is rounded down: a millicore, a whole device, or a mebibyte."""
    if resource == "cpu":
        return Fraction(1, 1000)
    return Fraction(1 if "/" in resource else 2**20)


def _asked(container: Json) -> Json:
    """The container's requests. As in Kubernetes, a missing request defaults to the limit."""
    resources = container.get("resources", {})
    return {**resources.get("limits", {}), **resources.get("requests", {})}


def _shrink(container: Json, shares: Mapping[str, Fraction]) -> Iterator[str]:
    resources = container.get("resources", {})
    for name, was in _asked(container).items():
        if (share := shares.get(name)) is None or quantities.parse(was) <= share:
            continue
        now = quantities.render(share, binary=_unit(name) > 1)
        for amounts in resources.get("limits", {}), resources.get("requests", {}):
            if amounts.pop(name, None) is not None and share:
                amounts[name] = now
        yield f"asks for {now} {name}, not {was}" if share else f"no longer asks for {was} {name}"
