"""What a pod needs of a node, as far as that tells whether two pods could take each other's room.

Muster does not look at nodes, taints or amounts. When in doubt, two pods compete.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import msgspec

from muster import quantities
from muster.api.fields import Json
from muster.api.objects import View

# Each term of one pod is compared with each of the other's, so a longer affinity is ignored.
MOST_TERMS = 16


class _Requirement(View, frozen=True):
    key: str
    operator: str
    values: frozenset[str] = frozenset()


class _Term(View, frozen=True):
    match_expressions: frozenset[_Requirement] = frozenset()
    match_fields: frozenset[_Requirement] = frozenset()


class _NodeSelector(View, frozen=True):
    node_selector_terms: tuple[_Term, ...] = ()


class _NodeAffinity(View, frozen=True):
    required_during_scheduling_ignored_during_execution: _NodeSelector = _NodeSelector()


class _Affinity(View, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _Resources(View, frozen=True):
    requests: dict[str, str | float] = {}
    limits: dict[str, str | float] = {}


class _Container(View, frozen=True):
    resources: _Resources = _Resources()


class _PodSpec(View, frozen=True):
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    resources: _Resources = _Resources()
    init_containers: tuple[_Container, ...] = ()
    containers: tuple[_Container, ...] = ()


@dataclass(frozen=True)
class NodeNeeds:
    resources: frozenset[str]
    """The names of the resources that the pod asks for."""
    terms: frozenset[frozenset[_Requirement]]
    """A node must meet all the requirements of one of these."""

    @classmethod
    def of(cls, pod_spec: Json, given_selector: Mapping[str, str]) -> Self:
        """`given_selector` is a real pod's, to which Kueue or a webhook may have added labels."""
        try:
            spec = msgspec.convert(pod_spec, _PodSpec)
            resources = frozenset(_resource_names(spec))
        except (msgspec.ValidationError, ValueError):
            spec, resources = _PodSpec(), frozenset()
        labels = {**spec.node_selector, **given_selector}.items()
        selector = frozenset(_Requirement(key, "In", frozenset([value])) for key, value in labels)
        required = spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        terms = required.node_selector_terms
        if not 0 < len(terms) <= MOST_TERMS:
            terms = (_Term(),)
        return cls(
            resources,
            frozenset(selector | each.match_expressions | each.match_fields for each in terms),
        )

    def competes_with(self, other: Self) -> bool:
        pairs = product(self.terms, other.terms)
        return self._shares_resource(other) and any(_can_all_hold(a | b) for a, b in pairs)

    def _shares_resource(self, other: Self) -> bool:
        """Pods that ask for different devices are taken to be on different nodes.

        A pod that asks for nothing still takes one of a node's places for pods.
        """
        ours, theirs = _devices(self.resources), _devices(other.resources)
        if not (ours and theirs):
            ours, theirs = self.resources, other.resources
        return not (ours and theirs and ours.isdisjoint(theirs))


def _resource_names(spec: _PodSpec) -> Iterator[str]:
    containers = *spec.init_containers, *spec.containers
    for each in (spec.resources, *(container.resources for container in containers)):
        amounts = (each.limits | each.requests).items()
        yield from (name for name, amount in amounts if quantities.parse(amount))


def _devices(resources: Iterable[str]) -> frozenset[str]:
    """Extended resources, such as `nvidia.com/gpu`, have a domain in their names."""
    return frozenset(name for name in resources if "/" in name)


def _can_all_hold(requirements: Iterable[_Requirement]) -> bool:
    by_key = defaultdict(list)
    for each in requirements:
        by_key[each.key].append(each)
    return all(map(_has_solution, by_key.values()))


def _has_solution(on_one_label: list[_Requirement]) -> bool:
    """True if the label can have some value, or none, that meets all of these."""
    operators = {each.operator for each in on_one_label}
    if "DoesNotExist" in operators:
        return operators <= {"DoesNotExist", "NotIn"}
    allowed = [each.values for each in on_one_label if each.operator == "In"]
    refused = [each.values for each in on_one_label if each.operator == "NotIn"]
    return not allowed or bool(frozenset.intersection(*allowed).difference(*refused))
