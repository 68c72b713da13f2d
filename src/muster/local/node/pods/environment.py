"""The variables that a container declares."""

import re
from collections.abc import Mapping

from muster.kube.resources import CONFIG_MAPS, SECRETS
from muster.local.node.errors import UnsupportedError
from muster.local.node.objects.container import Container, ValueSource
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward

_REFERENCE = re.compile(r"\$\$|\$\((?P<name>[^)]*)\)")


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$(NAME)` where the name is known, and `$$` with `$`."""

    def value(reference: re.Match[str]) -> str:
        written = reference[0]
        return "$" if written == "$$" else variables.get(reference["name"], written)

    return _REFERENCE.sub(value, text)


async def declared_variables(
    container: Container, downward: Downward, data: Data
) -> dict[str, str]:
    """Resolve `envFrom` and `env` in order.

    A later variable wins, and may refer to earlier ones.
    """
    variables: dict[str, str] = {}
    for source in container.env_from:
        for resource, ref in (CONFIG_MAPS, source.config_map_ref), (SECRETS, source.secret_ref):
            values = await data.everything(resource, ref) if ref else {}
            variables |= {source.prefix + key: _text(value) for key, value in values.items()}
    for variable in container.env:
        if variable.value_from is None:
            variables[variable.name] = expand(variable.value, variables)
        elif (value := await _value(variable.value_from, container, downward, data)) is not None:
            variables[variable.name] = value
    return variables


async def _value(
    source: ValueSource, container: Container, downward: Downward, data: Data
) -> str | None:
    if source.field_ref:
        return downward.field(source.field_ref)
    if source.resource_field_ref:
        return downward.resource(source.resource_field_ref, container)
    for resource, ref in (CONFIG_MAPS, source.config_map_key_ref), (SECRETS, source.secret_key_ref):
        if ref:
            value = await data.one(resource, ref)
            return None if value is None else _text(value)
    raise UnsupportedError("a variable has a valueFrom that the local node does not know")


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")
