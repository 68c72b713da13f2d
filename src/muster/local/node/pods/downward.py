"""The downward API: what a pod may be told about itself."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from muster import quantities
from muster.local.node.errors import UnsupportedError
from muster.local.node.machine import NODE_ADDRESS
from muster.local.node.objects.container import Container, FieldRef, ResourceRef
from muster.local.node.objects.pod import Pod

_ONE_ENTRY = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")


@dataclass(frozen=True)
class Downward:
    pod: Pod
    address: str
    capacity: Mapping[str, str]

    def field(self, ref: FieldRef) -> str:
        metadata, spec = self.pod.metadata, self.pod.spec
        if entry := _ONE_ENTRY.fullmatch(ref.field_path):
            entries = metadata.labels if entry[1] == "labels" else metadata.annotations
            return entries.get(entry[2], "")
        fields = {
            "metadata.name": metadata.name,
            "metadata.namespace": metadata.namespace,
            "metadata.uid": metadata.uid,
            "metadata.labels": _listed(metadata.labels),
            "metadata.annotations": _listed(metadata.annotations),
            "spec.nodeName": spec.node_name,
            "spec.serviceAccountName": spec.service_account_name,
            "status.hostIP": NODE_ADDRESS,
            "status.hostIPs": NODE_ADDRESS,
            "status.podIP": self.address,
            "status.podIPs": self.address,
        }
        if ref.field_path not in fields:
            raise UnsupportedError(f"the local node does not know the field {ref.field_path}")
        return fields[ref.field_path]

    def resource(self, ref: ResourceRef, asking: Container | None = None) -> str:
        """Resolve a `resourceFieldRef`. A missing limit defaults to the node's capacity."""
        by_name = {container.name: container for container in self.pod.spec.all_containers}
        container = by_name.get(ref.container_name) if ref.container_name else asking
        if container is None:
            raise UnsupportedError(
                f'resourceFieldRef: there is no container "{ref.container_name}"'
            )
        side, _, name = ref.resource.partition(".")
        if side == "limits":
            given = quantities.parse(container.resources.limits.get(name, "0"))
            given = given or quantities.parse(self.capacity.get(name, "0"))
        else:
            given = quantities.parse(container.resources.requests.get(name, "0"))
        return str(math.ceil(given / (quantities.parse(ref.divisor) or 1)))


def _listed(entries: Mapping[str, str]) -> str:
    quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in entries.items()}
    return "\n".join(f"{key}={quoted[key]}" for key in sorted(quoted))
