"""A container's spec."""

from muster.local.node.objects.metadata import Fields


class FieldRef(Fields, frozen=True):
    field_path: str


class ResourceRef(Fields, frozen=True):
    resource: str
    container_name: str = ""
    divisor: str = "0"


class DataRef(Fields, frozen=True):
    """A ConfigMap or a Secret, or one key of it."""

    name: str = ""
    key: str = ""
    optional: bool = False


class ValueSource(Fields, frozen=True):
    field_ref: FieldRef | None = None
    resource_field_ref: ResourceRef | None = None
    config_map_key_ref: DataRef | None = None
    secret_key_ref: DataRef | None = None


class Variable(Fields, frozen=True):
    name: str
    value: str = ""
    value_from: ValueSource | None = None


class VariablesSource(Fields, frozen=True):
    prefix: str = ""
    config_map_ref: DataRef | None = None
    secret_ref: DataRef | None = None


class VolumeMount(Fields, frozen=True):
    name: str
    mount_path: str
    sub_path: str = ""
    sub_path_expr: str = ""
    read_only: bool = False


class Port(Fields, frozen=True):
    container_port: int
    name: str = ""


class Resources(Fields, frozen=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}


class Exec(Fields, frozen=True):
    command: list[str] = []


class Sleep(Fields, frozen=True):
    seconds: int = 0


class Header(Fields, frozen=True):
    name: str
    value: str = ""


class Endpoint(Fields, frozen=True):
    port: int | str
    path: str = "/"
    scheme: str = "HTTP"
    http_headers: list[Header] = []


class Action(Fields, frozen=True):
    """What a hook or a probe does."""

    exec: Exec | None = None
    http_get: Endpoint | None = None
    tcp_socket: Endpoint | None = None
    grpc: Endpoint | None = None
    sleep: Sleep | None = None


class Probe(Action, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    timeout_seconds: int = 1
    success_threshold: int = 1
    failure_threshold: int = 3


class Lifecycle(Fields, frozen=True):
    post_start: Action | None = None
    pre_stop: Action | None = None


class Container(Fields, frozen=True):
    name: str
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    working_dir: str = ""
    env: list[Variable] = []
    env_from: list[VariablesSource] = []
    ports: list[Port] = []
    resources: Resources = Resources()
    volume_mounts: list[VolumeMount] = []
    restart_policy: str = ""
    lifecycle: Lifecycle = Lifecycle()
    startup_probe: Probe | None = None
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    termination_message_path: str = "/dev/termination-log"
    termination_message_policy: str = "File"

    @property
    def is_sidecar(self) -> bool:
        """True if this init container is a sidecar. For other containers it has no meaning."""
        return self.restart_policy == "Always"
