"""Turning a pod template's topology annotations into a pod set's `topologyRequest`."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from muster.api import kueue, labels
from muster.api.fields import Json

# Each annotation, less Kueue's prefix, with its field and that field's type.
_FIELDS: dict[str, tuple[str, type]] = {
    "podset-required-topology": ("required", str),
    "podset-preferred-topology": ("preferred", str),
    "podset-unconstrained-topology": ("unconstrained", bool),
    "podset-group-name": ("podSetGroupName", str),
    "podset-slice-required-topology": ("podSetSliceRequiredTopology", str),
    "podset-slice-size": ("podSetSliceSize", int),
    "podset-slice-required-topology-constraints": ("podsetSliceRequiredTopologyConstraints", list),
}


def topology_request(annotations: Mapping[str, str], has_ranks: bool) -> Json:
    request: Json = {}
    for name, (field, shape) in _FIELDS.items():
        if (text := annotations.get(f"{kueue.GROUP}/{name}")) is not None:
            request[field] = _read(text, shape)
    if request and has_ranks:
        request["podIndexLabel"] = labels.REPLICA_INDEX
    return request


def _read(text: str, shape: type) -> object:
    """A value of the wrong type stays text. The API server then refuses it, and names the field."""
    if shape is not str:
        with suppress(msgspec.MsgspecError):
            return msgspec.json.decode(text.lower() if shape is bool else text, type=shape)
    return text
