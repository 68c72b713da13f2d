"""The administrator's choices that change what a job's objects look like."""

from dataclasses import dataclass

from muster.api.policy import RunPolicy


@dataclass(frozen=True)
class Settings:
    cluster_domain: str = ""
    gang_scheduler: str = ""
    legacy_labels: bool = False
    capture_logs: bool = True
    default_policy: RunPolicy | None = None
    init_image_registry: str = ""
    """The registry that has the default images of the init containers, if it is not Docker Hub."""
    cluster_assigns_users: bool = False
    """The cluster gives each container a user ID, and refuses any other, as OpenShift does."""
    pytorch_init_image: str = ""
    pytorch_init_tries: int = 100
    pytorch_init_template: str = ""
    mpi_kubectl_image: str = ""
    supervisor_url: str = ""
    """Where pods reach the operator. Without it, no job is supervised."""
    supervisor_files: tuple[tuple[str, str], ...] = ()
    """The name and text of each of the supervisor's source files."""
