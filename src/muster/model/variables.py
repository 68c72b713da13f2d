"""The values that a kind can give to an environment variable."""

from dataclasses import dataclass


class Fallback(str):
    """A variable's value that gives way, without a warning, to one that the user set."""


@dataclass(frozen=True)
class FromField:
    """A variable's value that the kubelet takes from a field of the pod."""

    path: str


@dataclass(frozen=True)
class Shared:
    """A variable's value that the kubelet takes from a ConfigMap, so that no pod has a copy."""

    config_map: str
    key: str
    value: str


Env = dict[str, str | FromField | Shared]
