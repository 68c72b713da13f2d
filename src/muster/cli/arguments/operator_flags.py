"""The flags of `muster operator`, which include all of Training Operator's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter, Token
from cyclopts.validators import Number

from muster.cli.arguments.parameters import Duration, Namespace

if TYPE_CHECKING:
    from cyclopts.help import HelpPanel
    from rich.console import Console, ConsoleOptions

DEFAULT_TEMPLATE = "/etc/config/initContainer.yaml"


def _check_address(_: object, text: str) -> None:
    port = re.fullmatch(r".*:([0-9]{1,5})", text)
    if text not in ("", "0") and not (port and int(port[1]) < 2**16):
        raise ValueError("give HOST:PORT, :PORT, or 0 for none")


def _check_name(_: object, text: str) -> None:
    if not re.fullmatch(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)?", text):
        raise ValueError("give a name in lower-case letters, digits, dashes and dots")


def _check_registry(_: object, text: str) -> None:
    if not re.fullmatch(r"([-A-Za-z0-9.]+(:[0-9]+)?(/[-a-z0-9._]+)*/?)?", text):
        raise ValueError("give a host, and a path if you need one, as in registry.example.org/hub")


def _check_url(_: object, text: str) -> None:
    form = r"https?://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?/?"
    if text and not ((url := re.fullmatch(form, text)) and 0 < int(url["port"] or 80) < 2**16):
        raise ValueError("give http://HOST:PORT or https://HOST:PORT, with no path")


def _lower_case(_: object, tokens: Sequence[Token]) -> str:
    return tokens[0].value.lower()


def _show_help(console: "Console", options: "ConsoleOptions", panel: "HelpPanel") -> None:
    """Print each flag above its help text, because side by side the long names would wrap."""
    from rich.padding import Padding
    from rich.text import Text

    console.print(Text(f"{panel.title}:", "bold"))
    for entry in panel.entries:
        label = Text("  " + " ".join(entry.display_labels_with_metavar), "cyan")
        default = f"${entry.env_var[0]}" if entry.env_var else entry.default
        if default not in (None, "()", '""', "False", "True"):
            label.append(f"  [{default}]", "dim")
        console.print(label, soft_wrap=True)
        if entry.description and panel.title == _FLAGS.name:
            console.print(Padding(entry.description, (0, 0, 0, 6), expand=False))
    console.print()


_FLAGS = Group("Flags", help_formatter=_show_help, sort_key=0)
_UNUSED = Group("Accepted, with no effect", help_formatter=_show_help, sort_key=1)

Address = Annotated[str, Parameter(validator=_check_address, metavar="ADDRESS")]
Path = Annotated[str, Parameter(metavar="FILE")]
Registry = Annotated[str, Parameter(validator=_check_registry, metavar="REGISTRY")]
Positive = Annotated[int, Parameter(validator=Number(gt=0))]
Unused = Annotated[str | None, Parameter(group=_UNUSED)]


# As in Go, the last value of a repeated flag wins, and an empty string means unset.
@Parameter(name="*", negative=(), group=_FLAGS, allow_repeating=True)
@dataclass(kw_only=True)
class Flags:
    kubeconfig: Path = ""
    """Default: as kubectl finds one, or else this pod's service account."""
    context: str | None = None
    """The kubeconfig's context to use."""
    namespace: Annotated[
        Namespace, Parameter(name=["--namespace", "-n"], env_var="KUBEFLOW_NAMESPACE")
    ] = ""
    """Run only this namespace's jobs. Empty means all."""
    kinds: Annotated[str, Parameter(metavar="KIND,...")] = ""
    """Run only these kinds, such as TFJob,BatchJob, and never read the others. Empty means all."""
    enable_scheme: tuple[str, ...] = ()
    """Run only this kind, such as tfjob, but let runAfter name the others. May be repeated."""
    gang_scheduler_name: str = ""
    """volcano, or the name of a scheduler with the coscheduling plugin."""
    default_run_policy: Path = ""
    """A YAML file of runPolicy fields, for new jobs that leave them unset."""
    dependency_kind: Annotated[tuple[str, ...], Parameter(metavar="KIND.GROUP")] = ()
    """Another kind that runAfter may name, such as JobSet.jobset.x-k8s.io. May be repeated."""
    remote_cluster: Annotated[tuple[str, ...], Parameter(metavar="NAME=KUBECONFIG")] = ()
    """Another cluster that runAfter may name. May be repeated."""
    cluster_domain: Annotated[str, Parameter(env_var="CUSTOM_CLUSTER_DOMAIN")] = ""
    """Appended to the addresses in TF_CONFIG."""
    legacy_labels: bool = False
    """Also put the labels of Kubeflow 1.5 and earlier on pods and Services."""
    capture_logs: Annotated[bool, Parameter(negative="--no-capture-logs")] = True
    """Copy the end of a failed pod's log into its job's status and a ConfigMap."""

    init_image_registry: Registry = ""
    """A mirror of Docker Hub, such as registry.example.org/hub, for the two default images."""
    pytorch_init_container_image: str = ""
    """For the container in which a worker waits for its leader. Default: Alpine."""
    pytorch_init_container_max_tries: Positive = 100
    """How often it looks, 2 s apart."""
    pytorch_init_container_template_file: Path = DEFAULT_TEMPLATE
    """If readable, a list of containers to use in its place in a PyTorchJob."""
    mpi_kubectl_delivery_image: str = ""
    """An image that copies kubectl to $TARGET_DIR, for MPI launchers. Default: alpine/kubectl."""

    metrics_bind_address: Address = ":8080"
    """Where /metrics is served; 0 for nowhere."""
    health_probe_bind_address: Address = ":8081"
    """Where /healthz and /readyz are served; 0 for nowhere."""
    supervisor_bind_address: Address = "0"
    """Where supervisors' reports are taken; 0 for nowhere."""
    supervisor_url: Annotated[str, Parameter(validator=_check_url, metavar="URL")] = ""
    """How pods reach that address. Without both flags, every job runs unsupervised."""
    leader_elect: bool = False
    """Run jobs only while holding a Lease."""
    leader_election_id: Annotated[str, Parameter(validator=_check_name)] = ""
    """The Lease's name. Default: the old operator's."""
    leader_election_namespace: Namespace = ""
    """The Lease's namespace. Default: this pod's, or the kubeconfig's."""
    leader_elect_lease_duration: Duration = 15
    """How long a standby waits for a silent leader."""
    leader_elect_renew_deadline: Duration = 10
    """How long a leader that cannot renew goes on."""
    leader_elect_retry_period: Duration = 2
    """How often the Lease is renewed, or looked at."""
    controller_threads: Positive | None = None
    """Jobs worked on at once, for each kind. Default: 16 in all."""
    kube_api_qps: float | None = None
    """Requests a second. Unless it is above 0, there is no limit but 32 in flight."""
    kube_api_burst: Positive = 30
    """Requests at once, within that limit."""
    resync_period: Duration = 600
    """How often every job is looked at again, as a safety net."""
    log_level: Annotated[str, Parameter(alias="--zap-log-level", converter=_lower_case)] = "info"
    """debug, info, warning or error."""
    log_format: Annotated[str, Parameter(alias="--zap-encoder", converter=_lower_case)] = ""
    """json or console. Default: console on a terminal, and json elsewhere."""

    webhook_server_port: Unused = None
    webhook_service_name: Unused = None
    webhook_secret_name: Unused = None
    zap_stacktrace_level: Unused = None
    zap_time_encoding: Unused = None
    zap_devel: Annotated[bool | None, Parameter(group=_UNUSED)] = None

    @property
    def supervises(self) -> bool:
        return bool(self.supervisor_url) and self.supervisor_bind_address not in ("", "0")

    def unused(self) -> list[str]:
        names = (name for name in vars(self) if name.startswith(("webhook_", "zap_")))
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name) is not None]
