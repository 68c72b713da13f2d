"""`muster operator` as a process of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import PATIENCE_SECONDS, eventually

ANY_PORT = "127.0.0.1:0"
VARIABLES = ("KUBEFLOW_NAMESPACE", "CUSTOM_CLUSTER_DOMAIN", "MY_POD_NAMESPACE")


def far_from_a_tick():
    """Return a daily schedule whose last tick was hours ago, and whose next is hours away."""
    return f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"


def make_a_tick_due(api, name="s", days=1):
    """Backdate a daily schedule by `days`. The last tick is then due, and any others missed."""
    last = datetime.now(UTC) - timedelta(days=days)
    status = {"lastScheduleTime": f"{last:%Y-%m-%dT%H:%M:%SZ}"}
    api.patch("ScheduledJob", name, {"status": status}, "status")


class Operator:
    def __init__(self, process, output):
        self.process, self._output = process, output

    @property
    def lines(self):
        return self._output.read_text().split("\n")[:-1]

    @property
    def logs(self):
        return [json.loads(line) for line in self.lines]

    @property
    def warnings(self):
        return [line["event"] for line in self.logs if line["level"] not in ("info", "debug")]

    def until(self, condition):
        def holds():
            assert self.process.poll() is None, self.lines
            return condition()

        return eventually(holds)

    def logged(self, text):
        """Wait for a log line that contains this text, and return it decoded."""
        return json.loads(self.until(lambda: [line for line in self.lines if text in line])[0])

    def get(self, path):
        connection = HTTPConnection("127.0.0.1", self.logged('"listening"')["port"])
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def until_ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)

    def metric(self, name, /, **labels):
        """Return the sum of the series that have these labels, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and sample.labels.items() >= labels.items()
        ]
        return sum(values) if values else None

    def exit_status(self):
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.exit_status()


@contextmanager
def operator_process(kubeconfig, namespace, *flags, variables=None, start=("-m", "muster")):
    """Run the operator. Its metrics and probes share one free port, unless `flags` set others."""
    command = [sys.executable, *start, "operator", f"--kubeconfig={kubeconfig}"]
    command += [f"--namespace={namespace}", f"--metrics-bind-address={ANY_PORT}"]
    command += [f"--health-probe-bind-address={ANY_PORT}", *flags]
    environment = {k: v for k, v in os.environ.items() if k not in VARIABLES} | (variables or {})
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield Operator(process, Path(output.name))
        finally:
            process.kill()
