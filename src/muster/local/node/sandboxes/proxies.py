"""The user's proxy variables, as they must read inside a pod."""

import re
from collections.abc import Iterable, Mapping

_PROXY = re.compile(r"(https?|ftp|all|grpc)_proxy", re.IGNORECASE)
_HOST = re.compile(r"(?:\w+://)?(?:.*@)?(?P<host>\[.*?\]|[^:/]*)")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]", re.IGNORECASE)


def proxy_hosts(variables: Mapping[str, str]) -> set[str]:
    return {host["host"].lower() for host in _hosts(variables).values()}


def moved_off_loopback(variables: Mapping[str, str], gateway: str) -> dict[str, str]:
    """Point proxies on the loopback at `gateway`, where a pod reaches the host's loopback."""
    moved = {
        name: host.string[: host.start("host")] + gateway + host.string[host.end("host") :]
        for name, host in _hosts(variables).items()
        if _LOOPBACK.fullmatch(host["host"])
    }
    return {**variables, **moved}


def bypassing(variables: Mapping[str, str], direct: Iterable[str]) -> dict[str, str]:
    """Add `direct` to NO_PROXY.

    Otherwise clients such as gRPC would ask the proxy for a pod's peers.
    """
    before = variables.get("no_proxy") or variables.get("NO_PROXY")
    if not _hosts(variables) or before == "*":
        return dict(variables)
    after = ",".join(filter(None, [before, "localhost", "127.0.0.1", *direct]))
    return {**variables, "no_proxy": after, "NO_PROXY": after}


def _hosts(variables: Mapping[str, str]) -> dict[str, re.Match[str]]:
    proxies = {name: url for name, url in variables.items() if url and _PROXY.fullmatch(name)}
    return {name: host for name, url in proxies.items() if (host := _HOST.match(url))}
