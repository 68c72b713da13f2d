"""Turning the addresses of pods into ports on 127.0.0.1, in the text that a container is given."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

LOOPBACK = "127.0.0.1"

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_ADDRESS = re.compile(
    rf"(?<![-\w.])(?P<host>{_LABEL}(?:\.{_LABEL})*)(?::(?P<port>\d{{1,5}}))?(?![-\w])"
)
_SHORT = re.compile(rf"(?P<first>{_LABEL})(\.{_LABEL})?")
_QUALIFIED = re.compile(r"(?P<first>[^.]+)(\.[^.]+)?\.(?P<namespace>[^.]+)\.svc(\.cluster\.local)?")
_HOST_VARIABLE = re.compile(r"(?P<prefix>.+_)(ADDR|ADDRESS|HOST|URI)S?")

Peer = tuple[str, str]
"""A namespace, and the first label of a name in it."""


@dataclass(frozen=True)
class Rewriter:
    namespace: str
    is_peer: Callable[[str], bool]
    """Whether a short name belongs to the cluster."""
    port_for: Callable[[Peer, int], int]
    """Gives the same answer to every pod that asks, and a different one for each question."""

    def variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Besides `host:port` in any value, `X_ADDR` is known to go with `X_PORT`."""
        result = {name: self.text(value) for name, value in variables.items()}
        for name, value in variables.items():
            if naming := _HOST_VARIABLE.fullmatch(name):
                result[name] = self.text(value, bare=self.hosts_in({name: value}))
                port = naming["prefix"] + "PORT"
                if (peer := self._peer(value)) and variables.get(port, "").isdecimal():
                    result[port] = str(self.port_for(peer, int(variables[port])))
        return result

    def hosts_in(self, variables: Mapping[str, str]) -> set[str]:
        """The peers that variables such as `X_ADDR` name."""
        values = (value for name, value in variables.items() if _HOST_VARIABLE.fullmatch(name))
        return {host for value in values for host in value.split(",") if self._peer(host)}

    def text(self, text: str, bare: Collection[str] = ()) -> str:
        """A short name with no port could be any word, so it changes only if it is in `bare`."""

        def rewrite(address: re.Match[str]) -> str:
            host, port = address["host"], address["port"]
            if port and (peer := self._peer(host)):
                return f"{LOOPBACK}:{self.port_for(peer, int(port))}"
            return LOOPBACK if host in bare or _QUALIFIED.fullmatch(host) else address[0]

        return _ADDRESS.sub(rewrite, text)

    def _peer(self, host: str) -> Peer | None:
        if qualified := _QUALIFIED.fullmatch(host):
            return qualified["namespace"], qualified["first"]
        if (short := _SHORT.fullmatch(host)) and self.is_peer(host):
            return self.namespace, short["first"]
        return None
