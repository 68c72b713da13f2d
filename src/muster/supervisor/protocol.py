"""Reports and orders, as `muster.api.supervision` defines them."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

RUNNING, STOPPING, STOPPED = "running", "stopping", "stopped"
RUN, STOP, EXIT = "run", "stop", "exit"
FAREWELL_HEADER = "muster-supervisor: "


class Exit(NamedTuple):
    code: int
    time: float
    reason: str
    ordered: bool = False
    message: str = ""
    signalled: bool = False
    log: tuple[tuple[float, str], ...] | None = None


class Report(NamedTuple):
    attempt: int
    state: str
    started_at: float | None = None
    exit: Exit | None = None

    def as_json(self) -> dict[str, Any]:
        fields = {
            "attempt": self.attempt,
            "state": self.state,
            "startedAt": self.started_at,
            "exit": self.exit._asdict() if self.exit else None,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def without_output(self) -> Report:
        return self._replace(exit=self.exit._replace(message="", log=None)) if self.exit else self


class Order(NamedTuple):
    attempt: int
    verb: str
    peers: dict[str, str]
    after_failure: bool = False
    stacks: str = ""

    def is_carried_out(self, report: Report) -> bool:
        if self.verb == STOP and report.attempt == self.attempt:
            return report.state == STOPPED
        return report.attempt >= self.attempt


def read_report(fields: dict[str, Any]) -> Report:
    end = Exit(**fields["exit"]) if "exit" in fields else None
    return Report(int(fields["attempt"]), fields["state"], fields.get("startedAt"), end)


def read_order(body: bytes) -> Order:
    fields = json.loads(body)
    return Order(
        int(fields["attempt"]),
        str(fields["verb"]),
        dict(fields.get("peers") or {}),
        bool(fields.get("afterFailure")),
        str(fields.get("stacks", "")),
    )


def farewell(report: Report, more: dict[str, Any]) -> bytes:
    fields = {**report.without_output().as_json(), **more}
    line = json.dumps({"report": fields}, separators=(",", ":"))
    return f"{FAREWELL_HEADER}{line}\n".encode()


def attempt_marker(attempt: int) -> bytes:
    return f"muster: attempt {attempt} starts\n".encode()
