"""The real supervisor in a process of its own, and a small server that plays the operator."""

import base64
import json
import os
import select
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import msgspec

import muster.supervisor
from muster.api.supervision import REPORT_PATH, Order, Report, read_termination_message
from tests.support.waiting import PATIENCE_SECONDS, eventually

SOURCE = Path(muster.supervisor.__file__).parent
AS_PROCESS_1 = ("unshare", "--map-root-user", "--pid", "--kill-child")
# It exits with the code that is written to the named pipe `code`.
UNTIL_TOLD = 'echo "working $MUSTER_ATTEMPT"; read code <code; exit $code'


class Request(NamedTuple):
    report: Report
    have: str
    token: str
    port: int
    answers: Report
    """The report as it was sent. `report` lacks the answers to the operator's questions."""


class Operator(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals, self.order, self.is_closed = [], [], None, False
        self.stack_request, self.ends_poll = "", False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.is_closed = True
        self.shutdown()
        self.server_close()

    def tell(self, verb, attempt, peers=None, **fields):
        """Give an order, and wait until the supervisor shows that it has it."""
        before = len(self.requests)
        self.send(verb, attempt, peers, **fields)
        eventually(lambda: f"{attempt}.{verb}" in [each.have for each in self.requests[before:]])

    def send(self, verb, attempt, peers=None, **fields):
        self.order = Order(attempt, verb, peers or {}, **fields)

    def stacks(self):
        """Ask for the stacks, and return the reply's processes."""
        self.stack_request = request = f"request-{len(self.requests)}"

        def replies():
            sent = (each.answers.stacks for each in self.requests if each.answers.stacks)
            return [each for each in sent if each.request == request and each.processes is not None]

        return eventually(replies)[0].processes

    def quiet(self):
        """End the supervisor's poll, and return what its next report says about signs of life."""
        eventually(lambda: self.requests)
        before, self.ends_poll = len(self.requests), True
        return eventually(lambda: self.requests[before:])[-1].answers.quiet

    @property
    def report(self):
        """The latest report. A request on a new connection can overtake an earlier one."""
        reports = [each.report for each in self.requests]
        return max(reports, key=lambda report: report.position, default=None)

    def until(self, attempt, state):
        return eventually(
            lambda: self.report, lambda r: r and r.position[0] == attempt and r.state == state
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        operator, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        report = msgspec.json.decode(body, type=Report)
        assert url.path == REPORT_PATH
        assert json.loads(body).keys() <= msgspec.to_builtins(report).keys()
        [have] = parse_qs(url.query).get("have", [""])
        token = self.headers["Authorization"].removeprefix("Bearer ")
        state = msgspec.structs.replace(report, quiet=None, stacks=None)
        operator.requests.append(Request(state, have, token, self.client_address[1], report))
        if operator.refusals:
            return self._answer(*operator.refusals.pop(0))
        if report.last:
            return self._answer(204)
        while not operator.is_closed:
            if (order := operator.order) and f"{order.attempt}.{order.verb}" != have:
                return self._answer(200, msgspec.json.encode(order))
            if request := operator.stack_request:
                operator.stack_request = ""
                order = msgspec.structs.replace(order or Order(0, "run"), stacks=request)
                return self._answer(200, msgspec.json.encode(order))
            if operator.ends_poll:
                operator.ends_poll = False
                return self._answer(204)
            if select.select([self.connection], [], [], 0.005)[0]:
                break  # The supervisor has hung up.
        self.close_connection = True
        return None

    def _answer(self, status, body=b""):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def token_of(uid):
    claims = json.dumps({"kubernetes.io": {"pod": {"uid": uid}}}).encode()
    return f"header.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


class Container:
    """`start` may be called again once it has ended, as a kubelet would."""

    def __init__(self, folder, url):
        self.folder, self.url, self.process = folder, url, None
        self.shell, self.prefix = ["/bin/sh"], ()
        self.variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        self.volume = folder / "muster"
        shutil.copytree(SOURCE, self.volume, ignore=shutil.ignore_patterns("__pycache__"))
        (self.volume / "token").write_text(token_of("pod-1"))
        os.mkfifo(folder / "code")

    def command_line(self, command, **flags):
        flags = {
            "url": self.url,
            "attempt": 0,
            "scope": "Group",
            "grace_seconds": 10 * PATIENCE_SECONDS,
            "termination_log": self.folder / "message",
            "termination_policy": "FallbackToLogsOnError",
            "state_folder": self.folder,
            **flags,
        }
        words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        command = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        return [*self.prefix, *self.shell, self.volume / "start.sh", *words, "--", *command]

    def start(self, command=UNTIL_TOLD, popen=None, **flags):
        (self.folder / "message").write_text("")
        in_group = flags.get("scope", "Group") == "Group"
        attempt = {"MUSTER_ATTEMPT": str(flags.get("attempt", 0))} if in_group else {}
        with (self.folder / "log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **(popen or {})}
            self.process = subprocess.Popen(
                self.command_line(command, **flags),
                cwd=self.folder,
                env=attempt | self.variables,
                start_new_session=True,
                **streams,
            )
        return self

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.kill() if self.prefix else self.process.terminate()
            self.wait()

    def wait(self):
        return self.process.wait(PATIENCE_SECONDS)

    def exit(self, code):
        (self.folder / "code").write_text(f"{code}\n")

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def until_printed(self, text):
        eventually(lambda: self.log, lambda log: text in log)

    @property
    def last_words(self):
        """The supervisor's line of the termination message, if any, and the rest."""
        return read_termination_message((self.folder / "message").read_text())
