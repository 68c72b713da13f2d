"""Calling the operator's endpoint for supervisors, with the real token of a real pod."""

import json
import time
from dataclasses import dataclass
from http.client import HTTPConnection

from muster.api.supervision import AUDIENCE, REPORT_PATH
from tests.support.operators import ANY_PORT
from tests.support.waiting import PATIENCE_SECONDS

SUPERVISING = (f"--supervisor-bind-address={ANY_PORT}", "--supervisor-url=http://127.0.0.1:1")
"""Flags for an operator whose pods run no real supervisor, so that the URL is never used."""
RUNNING = {"attempt": 0, "state": "running", "startedAt": 1}


def stopped(attempt, code=143, ordered=True):
    end = {"code": code, "time": time.time(), "ordered": ordered}
    return {"attempt": attempt, "state": "stopped", "startedAt": time.time(), "exit": end}


def token_request(pod, audience=AUDIENCE):
    """What a kubelet asks for, on behalf of a projected volume."""
    named = {field: pod["metadata"][field] for field in ("name", "uid")}
    return {"spec": {"audiences": [audience], "boundObjectRef": {"kind": "Pod", **named}}}


def token_of(api, pod, audience=AUDIENCE):
    issued = api.request("POST", "ServiceAccount", "default", token_request(pod, audience), "token")
    return issued["status"]["token"]


def port_of(operator):
    return operator.logged("listening for supervisors")["port"]


@dataclass
class Answer:
    status: int
    headers: dict
    text: str

    @property
    def order(self):
        order = json.loads(self.text) if self.status == 200 else None
        return order and f"{order['attempt']}.{order['verb']}"


class Call:
    """One request, on a connection of its own. It is sent at once, and `answer` waits."""

    def __init__(self, port, token, report=RUNNING, have="", method="POST", path=REPORT_PATH):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
        body = json.dumps(report) if isinstance(report, dict) else report
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._connection.request(method, path + (f"?have={have}" if have else ""), body, headers)

    def answer(self):
        try:
            response = self._connection.getresponse()
            return Answer(response.status, dict(response.headers), response.read().decode())
        finally:
            self._connection.close()


def call(*arguments, **named):
    return Call(*arguments, **named).answer()
