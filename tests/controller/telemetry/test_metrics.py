"""What is served to Prometheus, with each transition counted once."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.jobs import ONE_OF_EACH, pytorch_job, role, scheduled_job, tf_job
from tests.support.operators import far_from_a_tick, make_a_tick_due, operator_process
from tests.support.waiting import eventually


def counts(real):
    """The job counters of the operator that runs now, less those at zero."""
    labels = {"job_namespace": real.namespace, "framework": "tensorflow"}
    value = real.operator.metrics.registry.get_sample_value
    return {
        name: count
        for name in ("created", "successful", "failed", "restarted", "deleted")
        if (count := value(f"training_operator_jobs_{name}_total", labels))
    }


def series(real, name, *labels):
    """The values that are not zero, by these labels."""
    return {
        " ".join(sample.labels[label] for label in labels): sample.value
        for family in real.operator.metrics.registry.collect()
        for sample in family.samples
        if sample.name == name and sample.value
    }


def stop_the_clock(real):
    real.frozen_time = datetime.now(UTC).replace(microsecond=0)


def test_a_success_counts_once_and_not_again_after_a_restart(real):
    job = real.submit(tf_job(Chief=1, Worker=1))
    real.run_all(job)
    assert counts(real) == {"created": 1}

    real.restart_operator()
    real.exit(job.pod("chief-0"))
    real.exit(job.pod("worker-0"))
    assert counts(real) == {"successful": 1}

    real.restart_operator()
    real.delete("TFJob", "j")
    real.settle()
    assert counts(real) == {}


def test_each_retry_counts_once_and_the_last_failure_is_not_one(real):
    job = real.submit(tf_job(Worker=role(1, "ExitCode"), backoffLimit=1))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=137)
    real.until(lambda: job.pods(phase="Pending"))
    real.run_all(job)
    assert counts(real) == {"created": 1, "restarted": 1}

    real.restart_operator()
    real.exit(job.pod("worker-0"), code=137)
    assert job.status.reason == "BackoffLimitExceeded"
    assert counts(real) == {"failed": 1}


def test_a_permanent_exit_code_is_a_failure_and_no_restart(real):
    job = real.submit(tf_job(Worker=role(1, "ExitCode")))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=1)
    assert counts(real) == {"created": 1, "failed": 1}


def test_a_deadline_is_a_failure_and_a_ttl_a_deletion(real):
    real.create(tf_job(Worker=1, activeDeadlineSeconds=1, ttlSecondsAfterFinished=0))
    eventually(lambda: "deleted" in counts(real))
    real.settle()
    assert counts(real) == {"created": 1, "failed": 1, "deleted": 1}


def test_a_scrape_has_the_names_and_labels_that_old_dashboards_select_on(plane, config, api):
    frameworks = ["tensorflow", "pytorch", "xgboost", "jax", "paddle", "mpi", "mxnet"]
    for kind, job in ONE_OF_EACH.items():
        api.create(job(name=kind.lower()))
    with operator_process(plane.kubeconfig, api.namespace) as operator:
        metric, created = operator.metric, "training_operator_jobs_created_total"
        tf = {"controller": "tfjob-controller"}
        operator.until(lambda: metric(created) == len(frameworks))
        for framework in frameworks:
            assert metric(created, job_namespace=api.namespace, framework=framework) == 1
        for name in ("successful", "failed", "restarted", "deleted"):
            assert metric(f"training_operator_jobs_{name}_total", framework="jax") == 0

        operator.until(lambda: metric("controller_runtime_reconcile_total", result="success", **tf))
        operator.until(lambda: metric("workqueue_depth", name="tfjob-controller", **tf) == 0)
        assert metric("controller_runtime_reconcile_errors_total", **tf) == 0
        assert metric("controller_runtime_reconcile_time_seconds_bucket", le="+Inf", **tf) > 0
        assert metric("workqueue_queue_duration_seconds_count", name="tfjob-controller") > 0
        assert metric("muster_leader") == 1
        host = config.cluster.server.removeprefix("https://")
        assert metric("rest_client_requests_total", host=host, method="POST", code="201") > 0
        assert metric("process_resident_memory_bytes") > 0
        assert "_created{" not in operator.get("/metrics")[1]


def test_jobs_are_counted_by_state_until_they_are_deleted(real):
    def states():
        return series(real, "muster_jobs", "kind", "state")

    job = real.submit(tf_job(Worker=role(1, "ExitCode")))
    assert states() == {"TFJob Pending": 1}
    real.run_all(job)
    real.submit(tf_job("held", Worker=1, suspend=True))
    real.restart_operator()
    assert states() == {"TFJob Running": 1, "TFJob Suspended": 1}

    real.exit(job.pod("worker-0"), code=137)
    assert states() == {"TFJob Restarting": 1, "TFJob Suspended": 1}
    real.run_all(job)
    real.exit(job.pod("worker-0"))
    real.delete("TFJob", "held")
    real.settle()
    assert states() == {"TFJob Succeeded": 1}


@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_start_and_a_restart_are_timed_apart_and_across_operators(real, scope):
    stop_the_clock(real)
    job = real.submit(pytorch_job(Master=1, Worker=1, restartScope=scope))
    real.frozen_time += timedelta(seconds=7)
    real.run_all(job)
    assert series(real, "muster_job_start_seconds_sum", "kind") == {"PyTorchJob": 7}

    real.shut_node_down(job.pod("worker-0"))
    assert series(real, "muster_job_restarts_total", "reason") == {"Disrupted": 1}

    real.restart_operator()
    real.frozen_time += timedelta(seconds=40)
    real.run_all(job)
    assert series(real, "muster_job_restart_lost_seconds_total", "reason") == {"Disrupted": 40}
    assert series(real, "muster_job_restarts_total") == {}
    assert series(real, "muster_job_start_seconds_count") == {}


def test_one_replica_that_fails_three_times_is_a_loop_and_three_at_once_are_not(real):
    def looping():
        return series(real, "muster_jobs_in_restart_loop", "job_namespace", "kind")

    stop_the_clock(real)
    job = real.submit(tf_job(Worker=role(3, "ExitCode")))
    for failing in ("012", "2", "2"):
        assert looping() == {}
        real.frozen_time += timedelta(minutes=1)
        real.restart_operator()  # It has no timer for a clock that jumps.
        real.run_all(job)
        real.exit(*(job.pod(f"worker-{index}") for index in failing), code=137)
    assert looping() == {f"{real.namespace} TFJob": 1}

    real.frozen_time += timedelta(minutes=30)
    assert looping() == {}


def test_ticks_that_run_are_missed_or_are_skipped(real):
    def events():
        return series(real, "muster_schedule_events_total", "reason")

    real.submit(scheduled_job(schedule=far_from_a_tick(), concurrencyPolicy="Forbid"))
    make_a_tick_due(real, days=3)
    real.until(lambda: real.list("BatchJob"))
    assert events() == {"TickMissed": 1, "RunCreated": 1}

    real.frozen_time = real.now() + timedelta(days=1)
    real.restart_operator()
    assert events() == {"TickSkipped": 1}
