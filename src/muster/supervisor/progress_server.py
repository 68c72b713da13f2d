"""Kubeflow's progress protocol, served on the loopback. Hugging Face's Trainer speaks it.

With `hostNetwork`, other pods share the loopback. So the kernel picks the port, and a post counts
only if it has the random path that the command was given.
"""

from __future__ import annotations

import http.client
import json
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any, Callable

from .progress_run import Reading, whole_number

_URL, _TOKEN = b"KUBEFLOW_TRAINER_SERVER_URL", b"KUBEFLOW_TRAINER_SERVER_TOKEN"
_LONGEST_POST = 64 * 1024
_SOCKET_SECONDS = 2


class Server:
    def __init__(self, on_reading: Callable[[Reading], None], folder: str) -> None:
        self._on_reading = on_reading
        # Clients insist on a token. The pod's own is not for them, since a proxy might see it.
        self._token_file = os.fsencode(os.path.join(folder, "progress_token.txt"))
        self._listener: socket.socket | None = None
        self._path = b""

    def announce(self, variables: dict[bytes, bytes]) -> None:
        """Tell a command where to post, unless its user has."""
        if _URL in variables or not (listener := self._listen()):
            return
        address = b"127.0.0.1:%d" % listener.getsockname()[1]
        self._path = b"/" + os.urandom(16).hex().encode()
        variables[_URL] = b"http://" + address + self._path
        variables.setdefault(_TOKEN, self._token_file)
        if variables.get(b"http_proxy") or variables.get(b"HTTP_PROXY"):
            name = b"no_proxy" if b"no_proxy" in variables else b"NO_PROXY"
            if (exempt := variables.get(name, b"")) != b"*":
                variables[name] = exempt + b"," + address if exempt else address

    def _listen(self) -> socket.socket | None:
        if self._listener is None:
            with suppress(OSError):
                self._listener = socket.create_server(("127.0.0.1", 0))
                threading.Thread(target=self._serve, args=[self._listener], daemon=True).start()
        return self._listener

    def _serve(self, listener: socket.socket) -> None:
        while True:
            try:
                connection = listener.accept()[0]
            except OSError:
                time.sleep(1)
                continue
            with connection, suppress(Exception):
                connection.settimeout(_SOCKET_SECONDS)
                status = self._receive(connection)
                head = b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status
                connection.sendall(head)

    def _receive(self, connection: socket.socket) -> bytes:
        with connection.makefile("rb") as request:
            if request.readline(1024).split()[:2] != [b"POST", self._path]:
                return b"404 Not Found"
            size = whole_number(http.client.parse_headers(request).get("Content-Length")) or 0
            if size > _LONGEST_POST:
                return b"413 Content Too Large"
            try:
                reading = _reading(json.loads(request.read(size))["trainerStatus"])
            except (ValueError, LookupError, TypeError, AttributeError):
                return b"400 Bad Request"
        self._on_reading(reading)
        return b"200 OK"


def _reading(status: dict[str, Any]) -> Reading:
    metrics = {str(each["name"]): str(each["value"]) for each in status.get("metrics") or ()}
    step = whole_number(metrics.pop("current_step", ""))
    total = whole_number(metrics.pop("total_steps", ""))
    percent = whole_number(status.get("progressPercentage"))
    return Reading(
        step, total, metrics, None if percent is None else min(percent, 100), form="post"
    )
