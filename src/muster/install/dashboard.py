"""The Grafana dashboard. `scripts/deploy.py` writes it to deploy/dashboard.json and the chart."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from muster.api.fields import Json

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_CHOSEN = 'job_namespace=~"$namespace"'
# Other controllers serve series of the same names as some of the operator's.
_OURS = "and on (job, instance) muster_leader"
_PER_ROW, _WIDTH, _HEIGHT = 3, 8, 8


@dataclass(frozen=True)
class Panel:
    title: str
    description: str
    queries: dict[str, str]
    """PromQL expressions, by their legends."""
    unit: str = "short"
    type: Literal["timeseries", "stat", "bargauge"] = "timeseries"
    """A `timeseries` is drawn over time. The others show one value, at the end of the range."""
    when_empty: str = "No data"


def _in_range(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (increase({counter}[$__range]))"


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]) {_OURS})"


def _percentile(percent: int, histogram: str) -> str:
    return f"histogram_quantile({percent / 100}, {_rate(f'{histogram}_bucket', 'le')})"


def _finished(activities: str = "", by: str = "") -> str:
    labels = ", ".join(filter(None, [_CHOSEN, activities]))
    return _in_range(f"muster_finished_jobs_seconds_total{{{labels}}}", by)


# A standby serves the gauges of jobs too, so those are combined with `max`.
_JOBS = [
    Panel(
        "Jobs by state",
        "The jobs that exist, in all namespaces.",
        {"{{state}}": "sum by (state) (max by (kind, state) (muster_jobs))"},
    ),
    Panel(
        "Jobs that ended",
        "In the chosen time range. Prometheus estimates this from its samples.",
        {
            "succeeded": _in_range(f"training_operator_jobs_successful_total{{{_CHOSEN}}}"),
            "failed": _in_range(f"training_operator_jobs_failed_total{{{_CHOSEN}}}"),
        },
        type="stat",
    ),
    Panel(
        "Jobs in a restart loop",
        "Unfinished jobs that have failed three times in the last 30 minutes.",
        {
            "{{job_namespace}} {{kind}}": (
                f"max by (job_namespace, kind) (muster_jobs_in_restart_loop{{{_CHOSEN}}})"
            )
        },
        when_empty="None",
    ),
    Panel(
        "Retries by cause",
        "In the chosen time range, in all namespaces.",
        {"{{reason}}": _in_range("muster_job_restarts_total", "reason")},
        type="bargauge",
    ),
    Panel(
        "Time to start",
        "From when a job may create pods until all its replicas have started, in all namespaces.",
        {
            "median": _percentile(50, "muster_job_start_seconds"),
            "90th percentile": _percentile(90, "muster_job_start_seconds"),
        },
        unit="s",
    ),
    Panel(
        "Ticks of schedules",
        "What became of them, in the chosen time range.",
        {"{{reason}}": _in_range(f"muster_schedule_events_total{{{_CHOSEN}}}", "reason")},
        type="bargauge",
    ),
]

_TIME = [
    Panel(
        "Goodput of unfinished jobs",
        "Time running, less work that was redone, as a share of the time since the first start.",
        {
            "{{job_namespace}}": (
                f"max by (job_namespace) (muster_unfinished_jobs_goodput_ratio{{{_CHOSEN}}})"
            )
        },
        unit="percentunit",
    ),
    Panel(
        "Time of unfinished jobs",
        "What they have spent so far, added up.",
        {
            "{{activity}}": "sum by (activity) (max by (job_namespace, activity) "
            f"(muster_unfinished_jobs_seconds{{{_CHOSEN}}}))"
        },
        unit="s",
    ),
    Panel(
        "Time lost to restarts",
        "From a failure until the job runs again, in the chosen time range, in all namespaces.",
        {"{{reason}}": _in_range("muster_job_restart_lost_seconds_total", "reason")},
        unit="s",
        type="bargauge",
    ),
    Panel(
        "Goodput of finished jobs",
        "Of the jobs that ended in the chosen time range, taken together.",
        {
            "goodput": _finished('activity="productive"')
            + " / "
            + _finished('activity!="initial_wait"')
        },
        unit="percentunit",
        type="stat",
    ),
    Panel(
        "Time of finished jobs",
        "The whole lives of the jobs that ended in the chosen time range.",
        {"{{activity}}": _finished(by="activity")},
        unit="s",
        type="bargauge",
    ),
]

_OPERATOR = [
    Panel(
        "Operators",
        "One operator of each installation should lead.",
        {"leading": "sum(muster_leader)", "scraped": "count(muster_leader)"},
    ),
    Panel(
        "Obstacles",
        "Resources that an operator cannot watch, and permissions that it lacks.",
        {
            "cannot watch {{resource}}": "max by (resource) (muster_watch_failing)",
            "may not {{verb}} {{resource}}": "max by (verb, resource) (muster_missing_permission)",
        },
        when_empty="None",
    ),
    Panel(
        "Jobs due for a reconcile",
        "In the leader's queue.",
        {"due": f"sum(workqueue_depth {_OURS} == 1)"},
    ),
    Panel(
        "Reconciles",
        "By their result.",
        {"{{result}}": _rate("controller_runtime_reconcile_total", "result")},
        unit="ops",
    ),
    Panel(
        "Reconcile time",
        "The 99th percentiles of the wait for a reconcile, and of the reconcile itself.",
        {
            "in the queue": _percentile(99, "workqueue_queue_duration_seconds"),
            "reconciling": _percentile(99, "controller_runtime_reconcile_time_seconds"),
        },
        unit="s",
    ),
    Panel(
        "Requests to the API server",
        "By the status of the answer.",
        {"{{code}}": _rate("rest_client_requests_total", "code")},
        unit="reqps",
    ),
    Panel(
        "CPU",
        "The cores that each operator uses.",
        {"{{instance}}": _rate("process_cpu_seconds_total", "instance")},
    ),
    Panel(
        "Memory",
        "The resident memory of each operator.",
        {"{{instance}}": f"process_resident_memory_bytes {_OURS}"},
        unit="bytes",
    ),
    Panel(
        "Supervisors",
        "The pods whose supervisors are connected to an operator.",
        {"connected": "sum(muster_supervisors_connected)"},
    ),
]

SECTIONS = {"Jobs": _JOBS, "Where the time goes": _TIME, "The operator": _OPERATOR}


def dashboard() -> Json:
    namespaces = "label_values(muster_finished_jobs_seconds_total, job_namespace)"
    return {
        "uid": "muster",
        "title": "Muster",
        "tags": ["muster"],
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {
            "list": [
                {
                    "name": "datasource",
                    "label": "Prometheus",
                    "type": "datasource",
                    "query": "prometheus",
                },
                {
                    "name": "namespace",
                    "label": "Namespace",
                    "type": "query",
                    "datasource": _SOURCE,
                    "query": namespaces,
                    "refresh": 2,  # Whenever the time range changes.
                    "multi": True,
                    "includeAll": True,
                    "allValue": ".*",
                    "current": {"text": "All", "value": "$__all"},
                },
            ]
        },
        "panels": [{"id": number, **each} for number, each in enumerate(_laid_out(), 1)],
    }


def _laid_out() -> Iterator[Json]:
    top = 0
    for title, panels in SECTIONS.items():
        whole_width = {"x": 0, "y": top, "w": _PER_ROW * _WIDTH, "h": 1}
        yield {"type": "row", "title": title, "collapsed": False, "gridPos": whole_width}
        for position, panel in enumerate(panels):
            row, column = divmod(position, _PER_ROW)
            place = {"x": column * _WIDTH, "y": top + 1 + row * _HEIGHT}
            yield _panel(panel) | {"gridPos": place | {"w": _WIDTH, "h": _HEIGHT}}
        top += 1 + (row + 1) * _HEIGHT


def _panel(panel: Panel) -> Json:
    is_instant = panel.type != "timeseries"
    when = {"instant": is_instant, "range": not is_instant}
    defaults: Json = {"unit": panel.unit, "min": 0, "noValue": panel.when_empty}
    if is_instant and panel.unit == "short":
        defaults["decimals"] = 0  # These are counts, which `increase` makes into fractions.
    if panel.unit == "percentunit":
        defaults["max"] = 1
    return {
        "type": panel.type,
        "title": panel.title,
        "description": panel.description,
        "datasource": _SOURCE,
        "targets": [
            {"refId": name, "expr": expression, "legendFormat": legend, **when}
            for name, (legend, expression) in zip("ABCD", panel.queries.items(), strict=False)
        ],
        # Without this, Grafana would colour any value above 80 red.
        "fieldConfig": {"defaults": defaults | {"color": {"mode": "palette-classic"}}},
        "options": {"orientation": "horizontal"} if panel.type == "bargauge" else {},
    }
