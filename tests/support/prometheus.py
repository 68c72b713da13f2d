"""A pinned release of the real Prometheus, scraping programs on the loopback."""

import asyncio
import json
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import yaml

from muster.local.ports import reserved_port
from muster.local.programs import fetch_packages
from muster.local.programs.packages import Package
from tests.support.waiting import eventually

PROMETHEUS = Package(
    "linux-64/prometheus-2.34.0-ha8f183a_0.tar.bz2",
    34_940_655,
    "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
)


class Prometheus:
    def __init__(self, process, port, log):
        self._process, self._port, self._log = process, port, log

    def api(self, path, **parameters):
        """Return the answer's `data`. An expression that does not parse fails the test."""
        status, body = self._get(f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, body)
        return json.loads(body)["data"]

    def query(self, expression):
        """Return the labels and the value of each series."""
        series = self.api("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return self._get("/-/ready")[0] == 200
        except ConnectionError:
            return False

    def _get(self, path):
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()


@contextmanager
def prometheus(folder, ports, rule_file):
    programs = asyncio.run(fetch_packages("prometheus-2.34.0", [PROMETHEUS]))
    targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
    # A scrape may not take longer than the interval, and the machine may be busy.
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rule_file)],
        "scrape_configs": [{"job_name": "muster", "static_configs": targets}],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    log = folder / "prometheus.log"
    with reserved_port(0) as port, log.open("wb") as output:
        command = [programs / "prometheus", "--config.file=prometheus.yaml"]
        command.append(f"--web.listen-address=127.0.0.1:{port}")
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
            try:
                server = Prometheus(process, port, log)
                eventually(server.is_ready)
                yield server
            finally:
                process.kill()
