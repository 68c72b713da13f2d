"""The status that the node reports for a pod and its containers."""

from datetime import datetime

import msgspec

from muster.local.node.objects.metadata import Fields


class Waiting(Fields, frozen=True):
    reason: str
    message: str = ""


class Running(Fields, frozen=True):
    started_at: datetime | None = None


class Terminated(Fields, frozen=True):
    exit_code: int
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    container_id: str = msgspec.field(default="", name="containerID")


class State(Fields, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Fields, frozen=True):
    name: str
    image: str = ""
    state: State = State()
    last_state: State = State()
    restart_count: int = 0
    ready: bool = False
    started: bool | None = None
    container_id: str = msgspec.field(default="", name="containerID")


class Condition(Fields, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class PodStatus(Fields, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    host_ip: str = msgspec.field(default="", name="hostIP")
    pod_ip: str = msgspec.field(default="", name="podIP")
    conditions: list[Condition] = []
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")
