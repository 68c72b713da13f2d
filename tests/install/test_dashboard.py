"""The shipped dashboard and alerts, on a real Prometheus that scrapes real operators."""

import json
import math
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from muster.api.status import Status
from muster.controller.telemetry.time_spent import by_activity
from muster.install.alerts import rule_groups
from muster.model.time_spent import time_spent, total
from tests.support.access import new_token, write_kubeconfig
from tests.support.command import ROOT
from tests.support.jobs import role, scheduled_job, tf_job
from tests.support.kubelet import Kubelet
from tests.support.operators import ANY_PORT, far_from_a_tick, make_a_tick_due, operator_process
from tests.support.prometheus import prometheus
from tests.support.waiting import eventually
from tests.support.world import name_of

DASHBOARD = json.loads((ROOT / "deploy/dashboard.json").read_text())
PANELS = {each["title"]: each for each in DASHBOARD["panels"] if each["type"] != "row"}
SUPERVISING = f"--supervisor-bind-address={ANY_PORT}", "--supervisor-url=http://127.0.0.1"


def shown(server, title, namespace=".*"):
    """What Grafana would draw: the latest value of each series, by its legend."""
    values = {}
    for target in PANELS[title]["targets"]:
        query = re.sub(r"\$__(range|rate_interval)", "1h", target["expr"])
        series = server.query(query.replace("$namespace", namespace))
        if not (series := [each for each in series if not math.isnan(each[1])]):
            return {}
        for labels, value in series:
            legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
            values[legend.format(**labels)] = value
    return values


def alerts(server):
    rules = [rule for group in server.api("rules")["groups"] for rule in group["rules"]]
    assert not [rule for rule in rules if rule["health"] == "err"]
    return {rule["name"]: rule["alerts"] for rule in rules if rule["alerts"]}


def above_zero(values):
    return {name: value for name, value in values.items() if value}


class Jobs:
    """Plays the kubelet for jobs of one pod."""

    def __init__(self, api):
        self._api = api
        self._kubelet = Kubelet(
            lambda pod, status: api.patch("Pod", name_of(pod), {"status": status}, "status")
        )

    def status(self, name):
        return msgspec.convert(self._api.get("TFJob", name).get("status", {}), Status)

    def spent(self, *names):
        now = datetime.now(UTC)
        return total([time_spent(self.status(name), now) for name in names])

    def run(self, name):
        pod = eventually(lambda: self._pod(name), lambda p: p and p["status"]["phase"] == "Pending")
        self._kubelet.start(pod)
        eventually(lambda: self.status(name).holds("Running"))

    def exit(self, name, code):
        self._kubelet.exit(self._pod(name), code)
        eventually(lambda: not self.status(name).holds("Running"))

    def crash_three_times(self, name):
        for minutes in (3, 2, 1):
            time = f"{datetime.now(UTC) - timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"
            self._kubelet.exit(self._pod(name), 1, finishedAt=time)
            self._kubelet.start(self._pod(name))
            eventually(lambda n=4 - minutes: self.status(name).retries == n)

    def _pod(self, name):
        return self._api.get("Pod", f"{name}-worker-0")


def test_every_query_and_alert_gives_the_right_answer(plane, api, tmp_path):
    token, _ = new_token(api, "powerless")
    powerless = write_kubeconfig(tmp_path / "config", api.config, user={"token": token})
    jobs, namespace = Jobs(api), api.namespace
    for name, restart in {"good": "ExitCode", "bad": "Never", "loop": "OnFailure"}.items():
        api.create(tf_job(name, Worker=role(1, restart)))
    api.create(tf_job("held", Worker=1, suspend=True))
    api.create(scheduled_job(schedule=far_from_a_tick()))
    make_a_tick_due(api, days=3)

    with ExitStack() as stack:
        operators = [
            stack.enter_context(operator_process(plane.kubeconfig, namespace, *SUPERVISING)),
            stack.enter_context(operator_process(powerless, namespace)),
        ]
        ports = [each.logged('"listening"')["port"] for each in operators]
        server = stack.enter_context(prometheus(tmp_path, ports, ROOT / "deploy/alerts.yaml"))
        # Prometheus sees a counter rise only if it has scraped it before.
        eventually(lambda: server.query("sum(training_operator_jobs_created_total) == 5"))
        for name in ("good", "bad", "loop"):
            jobs.run(name)
        eventually(lambda: server.query("muster_job_start_seconds_count == 3"))
        jobs.exit("good", 137)
        jobs.run("good")
        jobs.exit("good", 0)
        jobs.exit("bad", 1)
        jobs.crash_three_times("loop")

        states = {"Succeeded": 1, "Failed": 1, "Running": 1, "Suspended": 1, "Pending": 1}
        eventually(lambda: above_zero(shown(server, "Jobs by state")), states.__eq__)
        eventually(lambda: server.query("sum(muster_job_restarts_total) == 4"))
        api.create(tf_job("late", Worker=1))  # A histogram has no series until its first value.
        jobs.run("late")
        eventually(lambda: [title for title in PANELS if not shown(server, title)], [].__eq__)
        check_the_jobs_panels(server, jobs, namespace)
        check_the_operators_panels(server)

        names = {rule["alert"] for group in rule_groups() for rule in group["rules"]}
        active = eventually(lambda: alerts(server), lambda now: len(now) == len(names) - 1)
        assert active.keys() == names - {"MusterNoLeader"}
        [failed], [missed] = active["MusterJobFailed"], active["MusterTickMissed"]
        assert (failed["state"], missed["state"]) == ("firing", "firing")
        assert failed["annotations"]["summary"] == f"A tensorflow job has failed in {namespace}."
        for each in operators:
            each.process.kill()
        eventually(lambda: "MusterNoLeader" in alerts(server))


def check_the_jobs_panels(server, jobs, namespace):
    """`increase` extrapolates, by the same factor for series that began together."""
    ended = shown(server, "Jobs that ended")
    assert 1 <= min(ended.values()) <= max(ended.values()) < 2
    retries = above_zero(shown(server, "Retries by cause"))
    assert retries.keys() == {"Error"}
    assert 4 <= retries["Error"] < 8
    assert above_zero(shown(server, "Time lost to restarts")).keys() == {"Error"}
    assert shown(server, "Jobs in a restart loop") == {f"{namespace} TFJob": 1}
    assert shown(server, "Jobs in a restart loop", namespace="another") == {}
    assert shown(server, "Ticks of schedules").keys() == {"RunCreated", "TickMissed", "TickSkipped"}

    finished = jobs.spent("good", "bad")
    counted = server.query("muster_finished_jobs_seconds_total")
    assert {labels["activity"]: n for labels, n in counted} == pytest.approx(by_activity(finished))
    assert shown(server, "Time of finished jobs")["productive"] >= finished.productive_seconds
    goodput = shown(server, "Goodput of finished jobs")["goodput"]
    assert goodput == pytest.approx(finished.goodput, abs=0.05)

    # These grow without a write, so a later scrape must overtake what the statuses say now.
    unfinished = ("loop", "late", "held")
    least = jobs.spent(*unfinished).productive_seconds
    seen = eventually(
        lambda: shown(server, "Time of unfinished jobs"), lambda now: now["productive"] >= least
    )
    assert seen["productive"] <= jobs.spent(*unfinished).productive_seconds + 0.01
    assert 0 < shown(server, "Goodput of unfinished jobs")[namespace] < 1

    (variable,) = (each for each in DASHBOARD["templating"]["list"] if each["type"] == "query")
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert server.api(f"label/{label}/values", **{"match[]": series}) == [namespace]


def check_the_operators_panels(server):
    eventually(lambda: shown(server, "Operators"), {"leading": 2, "scraped": 2}.__eq__)
    assert shown(server, "Supervisors") == {"connected": 0}
    assert "may not list pods" in shown(server, "Obstacles")
    assert shown(server, "Reconciles")["success"] > 0
    assert shown(server, "Requests to the API server")["403"] > 0
    assert [each > 2**24 for each in shown(server, "Memory").values()] == [True, True]
