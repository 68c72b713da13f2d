"""Nodes with limited room, and a scheduler that places one pod at a time, in no fair order."""

from typing import NamedTuple

from muster.api import labels
from tests.simulation.kubelet import Nodes, program_of
from tests.support.kubelet import is_told_to_end
from tests.support.store import has_ended, is_deleting, name_of, owner_of

FULL = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}


class Node(NamedTuple):
    cpus: int
    pool: str = "x"

    def places_for(self, pod_spec):
        """How many such pods it has room for when it is empty."""
        is_selected = pod_spec.get("nodeSelector", {}).get("pool", self.pool) == self.pool
        return self.cpus // cpus_of(pod_spec) if is_selected else 0


def cpus_of(pod_spec):
    return pod_spec["containers"][0]["resources"]["requests"]["cpu"]


def attempt_of(pod):
    return owner_of(pod), pod["metadata"]["annotations"].get(labels.ATTEMPT)


class CrowdedNodes(Nodes):
    def __init__(self, timeline, store, nodes, interleaves):
        super().__init__(timeline, store)
        self._interleaves = interleaves
        self._nodes = dict(zip("abcd", nodes, strict=False))
        for name in sorted(self._nodes.keys() - set("ab")):
            store.create("kubelet", {"kind": "Node", "metadata": {"name": name}})
            self.set_ready(name, True)

    def _changed(self, change):
        if change.kind == "Pod" and not change.old and self._interleaves:
            self._later(0.1 if name_of(change.new).endswith("-0") else 0.5, self._bind, change.new)
        else:
            super()._changed(change)
        if change.kind == "Pod" and _takes_room(change.old) and not _takes_room(change.new):
            for pod in filter(_waits, self._store.list("Pod")):
                self._later(0.1, self._bind, pod)

    def _bind(self, pod):
        if not _waits(pod):
            return
        if node := next((name for name in self._nodes if self._has_room(name, pod)), None):
            bound = {"spec": {"nodeName": node}, "status": {"conditions": None}}
            self._store.patch("scheduler", "Pod", name_of(pod), bound)
            self._later(0.3, self._start, pod)
        elif "conditions" not in pod["status"]:
            condition = FULL | {"lastTransitionTime": self._timeline.timestamp()}
            self._store.patch(
                "scheduler", "Pod", name_of(pod), {"status": {"conditions": [condition]}}
            )

    def _has_room(self, name, pod):
        specs = [each["spec"] for each in self._store.list("Pod") if _takes_room(each)]
        used = sum(cpus_of(spec) for spec in specs if spec["nodeName"] == name)
        node = self._nodes[name]
        return node._replace(cpus=node.cpus - used).places_for(pod["spec"]) > 0

    def _follow_program(self, pod):
        """No rank gets anything done until all have met."""
        peers = (each for each in self._store.list("Pod") if attempt_of(each) == attempt_of(pod))
        if sum(map(_has_come, peers)) >= program_of(pod).width:
            super()._follow_program(pod)


def _waits(pod):
    return not (pod["spec"].get("nodeName") or is_deleting(pod) or has_ended(pod))


def _takes_room(pod):
    if not (pod and pod["spec"].get("nodeName")) or has_ended(pod):
        return False
    return pod["metadata"].get("deletionGracePeriodSeconds") != 0


def _has_come(pod):
    phase = pod["status"]["phase"]
    return phase in ("Running", "Succeeded") and not is_told_to_end(pod)
