"""The flags by which a command finds its cluster."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from muster.cli.parameters import Namespace

if TYPE_CHECKING:
    from muster.client import api


@Parameter(name="*", group="Cluster", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Connection:
    kubeconfig: Annotated[str, Parameter(metavar="FILE")] = ""
    """Default: as kubectl finds one."""
    context: Annotated[str | None, Parameter(metavar="NAME")] = None
    """The kubeconfig's context to use."""
    namespace: Annotated[Namespace, Parameter(name=["--namespace", "-n"], metavar="NAME")] = ""
    """Default: the context's."""

    def connect(self) -> "api.Cluster":
        from muster.client import api

        return api.connect(self.kubeconfig, context=self.context, namespace=self.namespace)


DEFAULT = Connection()
