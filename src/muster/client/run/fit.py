"""Changing a manifest that was written for a large cluster, so that it runs on this machine."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from muster import quantities
from muster.api import labels
from muster.api.fields import Json
from muster.api.problems import Problem
from muster.client.manifests import Manifest
from muster.client.run.templates import CLAIM, Template, templates

# Each names something that only a real cluster has.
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
    """Returns each change, in words. All the jobs' pods are made to fit at once."""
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
    if metadata.get("labels", {}).pop(labels.KUEUE_QUEUE, None):
        yield manifest.locate(Problem(("metadata", "labels", labels.KUEUE_QUEUE), "is dropped"))
    for path, holder in ((("spec",), spec), (("spec", "runPolicy"), spec.get("runPolicy", {}))):
        for field in ("suspend", "managedBy"):
            if holder.pop(field, None):
                yield manifest.locate(Problem((*path, field), "is dropped"))


def _shares(pods: list[Template], capacity: Mapping[str, str]) -> dict[str, Fraction]:
    """By resource, the most that a container may ask for. Absent if all can have their way."""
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
    """A millicore, a whole device, or a mebibyte."""
    if resource == "cpu":
        return Fraction(1, 1000)
    return Fraction(1 if "/" in resource else 2**20)


def _asked(container: Json) -> Json:
    """As written. A limit is the default for its request."""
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
