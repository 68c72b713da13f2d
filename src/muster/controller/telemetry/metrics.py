"""Prometheus metrics. Those that Kubeflow's Training Operator also has use the same names."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, get_args

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from muster.api.policy import FailureReason
from muster.api.status import Status
from muster.controller.clock import Clock
from muster.controller.keys import controller_name
from muster.controller.reconciler import ObjectKey
from muster.controller.telemetry import timings
from muster.controller.telemetry.job_states import JobStateCollector
from muster.controller.telemetry.namespace_counters import Family, NamespaceCounters
from muster.controller.telemetry.time_spent import ACTIVITIES, by_activity
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.events import Recorder, Subject
from muster.model.job import Job
from muster.model.time_spent import time_spent
from muster.plan.schedule.draft import EventReason

_DELAY_BUCKETS = (0.001, 0.01, 0.1, 0.5, 1, 5, 15, 60, 300)
_START_BUCKETS = (2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600)
_SCHEDULE_EVENTS = (EventReason.RUN_CREATED, EventReason.TICK_MISSED, EventReason.TICK_SKIPPED)
_JOB_COUNTERS = {
    "created": "Jobs that the operator has seen for the first time",
    "deleted": "Jobs deleted at the end of their ttlSecondsAfterFinished",
    "successful": "Jobs that have succeeded",
    "failed": "Jobs that have failed",
    "restarted": "Retries, charged or free",
}
_JOBS, _TICKS = "training_operator_jobs_{}", "muster_schedule_events"
_SECONDS = "muster_finished_jobs_seconds"
_BY_NAMESPACE = {
    **{_JOBS.format(name): Family(text, "framework") for name, text in _JOB_COUNTERS.items()},
    _TICKS: Family("What became of ticks", "reason"),
    _SECONDS: Family("The time that jobs had spent when they ended", "activity"),
}


class Metrics:
    def __init__(
        self, queue: Iterable[ObjectKey], job_states: JobStateCollector, clock: Clock
    ) -> None:
        self._now = clock
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.registry.register(_QueueDepth(queue))
        self.registry.register(job_states)
        counter = partial(prometheus.Counter, registry=self.registry)
        histogram = partial(prometheus.Histogram, registry=self.registry)
        gauge = partial(prometheus.Gauge, registry=self.registry)

        self.by_namespace = NamespaceCounters(_BY_NAMESPACE)
        self.registry.register(self.by_namespace)
        self._reconciles = counter(
            "controller_runtime_reconcile", "Passes over a job", ["controller", "result"]
        )
        self._errors = counter(
            "controller_runtime_reconcile_errors", "Passes that failed", ["controller"]
        )
        self._reconcile_seconds = histogram(
            "controller_runtime_reconcile_time_seconds", "How long a pass takes", ["controller"]
        )
        self._requests = counter(
            "rest_client_requests", "Answers from the API server", ["host", "method", "code"]
        )
        self._holds_lease = gauge("leader_election_master_status", "1 while leading", ["name"])
        self._is_leader = gauge("muster_leader", "1 while leading, or with no election")
        self._is_leader.set(1)
        self._delay_seconds = histogram(
            "workqueue_queue_duration_seconds",
            "How long a job is due before its pass begins",
            ["name", "controller"],
            buckets=_DELAY_BUCKETS,
        )
        self._start_seconds = histogram(
            "muster_job_start_seconds",
            "From a job's start time until all its replicas have started",
            ["kind"],
            buckets=_START_BUCKETS,
        )
        self._restarts = counter(
            "muster_job_restarts", "Retries, by the failure that caused them", ["kind", "reason"]
        )
        self._lost_seconds = counter(
            "muster_job_restart_lost_seconds",
            "From a failure until the job runs again",
            ["kind", "reason"],
        )

        self._requests_of = cache(self._requests.labels)

        # Prometheus's `rate` misses the first increase of a new series, so these start at zero.
        for kind in CUSTOM_RESOURCES.values():
            self._errors.labels(kind.operator_name)
        for name, reason in product(KINDS, get_args(FailureReason)):
            self._restarts.labels(name, reason)
            self._lost_seconds.labels(name, reason)

    def status_changed(self, job: Job[Any], status: Status) -> None:
        """Count a status change that this process wrote, so that no restart counts it twice."""
        before, ended = job.status, None if job.status.ending else status.ending
        restarts = timings.restarts(before, status)
        changes = {
            "created": not before.conditions,
            "deleted": 0,
            "successful": ended == "Succeeded",
            "failed": ended == "Failed",
            "restarted": restarts.total(),
        }
        for name, amount in changes.items():
            self.by_namespace.add(_JOBS.format(name), job.namespace, job.kind.framework, amount)

        kind, now = job.kind.name, self._now()
        spent = time_spent(status, now) if ended else None
        parts = by_activity(spent) if spent else dict.fromkeys(ACTIVITIES, 0.0)
        for activity, amount_spent in parts.items():
            self.by_namespace.add(_SECONDS, job.namespace, activity, amount_spent)
        for reason, count in restarts.items():
            self._restarts.labels(kind, reason).inc(count)
        if (seconds := timings.time_to_start(before, status, now)) is not None:
            self._start_seconds.labels(kind).observe(seconds)
        if loss := timings.time_lost(before, status, now):
            self._lost_seconds.labels(kind, loss.reason).inc(loss.seconds)

    def event_recorded(self, namespace: str, reason: str) -> None:
        if reason in _SCHEDULE_EVENTS:
            for each in _SCHEDULE_EVENTS:
                self.by_namespace.add(_TICKS, namespace, each, each == reason)

    def job_expired(self, key: ObjectKey) -> None:
        self.by_namespace.add(_JOBS.format("deleted"), key.namespace, KINDS[key.kind].framework, 1)

    def reconcile_started(self, key: ObjectKey, waited: float) -> None:
        controller = controller_name(key)
        self._delay_seconds.labels(controller, controller).observe(waited)

    def reconcile_finished(self, key: ObjectKey, result: str, seconds: float) -> None:
        controller = controller_name(key)
        self._reconciles.labels(controller, result).inc()
        self._reconcile_seconds.labels(controller).observe(seconds)
        self._errors.labels(controller).inc(result == "error")

    def request_answered(self, host: str, method: str, code: int) -> None:
        self._requests_of(host, method, code).inc()

    def follow_lease(self, name: str, is_held: Callable[[], bool]) -> None:
        self._holds_lease.labels(name).set_function(is_held)
        self._is_leader.set_function(is_held)


class CountingRecorder(Recorder):
    """Counts each event when it is recorded, even if it never reaches the API server."""

    def __init__(self, client: Client, metrics: Metrics) -> None:
        super().__init__(client)
        self._metrics = metrics

    def record(self, subject: Subject, reason: str, message: str, warning: bool = False) -> None:
        self._metrics.event_recorded(subject.namespace, reason)
        super().record(subject, reason, message, warning)


class _QueueDepth(Collector):
    def __init__(self, queue: Iterable[ObjectKey]) -> None:
        self._queue = queue

    def collect(self) -> Iterator[GaugeMetricFamily]:
        due, labels = Counter(key.kind for key in self._queue), ["name", "controller"]
        depth = GaugeMetricFamily("workqueue_depth", "Jobs due for a pass", labels=labels)
        for kind in CUSTOM_RESOURCES.values():
            depth.add_metric([kind.operator_name] * 2, due[kind.name])
        yield depth
