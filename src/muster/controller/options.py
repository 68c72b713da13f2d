"""The operator's configuration."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from muster.api.settings import Settings
from muster.install.deployments import LEASE_NAME as LEASE_NAME
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube.kubeconfig import Config
from muster.kube.lease import Timing

Address = tuple[str | None, int]


class SetupError(Exception):
    """The operator cannot start. The text says why, and what to do."""


@contextmanager
def explaining_bind_errors(address: Address, advice: str) -> Iterator[None]:
    """Turn a failure to listen on this address into a `SetupError`."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        (host, port), cause = address, str(error).rpartition(": ")[2]
        raise SetupError(f"cannot listen on {host or ''}:{port}: {cause}; {advice}") from None


@dataclass(frozen=True)
class Election:
    name: str = LEASE_NAME
    namespace: str | None = None
    timing: Timing = field(default_factory=Timing)


@dataclass(frozen=True)
class KindName:
    """A kind of job that `runAfter` may name."""

    group: str
    kind: str
    version: str = ""
    """If this is empty, the cluster's preferred version is used."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}"


@dataclass(frozen=True)
class Options:
    settings: Settings = field(default_factory=Settings)
    kinds: tuple[str, ...] = tuple(CUSTOM_RESOURCES)
    """The kinds that the operator runs."""
    given_kinds: tuple[str, ...] = tuple(CUSTOM_RESOURCES)
    """The kinds that it may read, for `runAfter`. The rest are another operator's."""
    namespace: str | None = None
    workers: int = 16
    queries_per_second: float | None = None
    burst: int = 30
    resync_seconds: float = 600
    metrics_address: Address | None = None
    probe_address: Address | None = None
    supervisor_address: Address | None = None
    election: Election | None = None
    dependency_kinds: tuple[KindName, ...] = ()
    remote_clusters: Mapping[str, Config] = field(default_factory=dict)
