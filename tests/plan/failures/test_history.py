"""What a job keeps of its failures, and what it says while it waits."""

import msgspec

from muster.api.policy import RunPolicy
from tests.support.jobs import pytorch_job, role, tf_job


def test_a_failure_can_be_read_from_the_job_after_its_pod_is_gone(world):
    job = world.submit(tf_job(Worker=2, cleanPodPolicy="All"))
    world.run(job.pod("worker-0"))
    world.run(job.pod("worker-1"), node="gpu-17")
    assert job.pod("worker-1")["spec"]["containers"][0]["terminationMessagePolicy"] == (
        "FallbackToLogsOnError"
    )

    world.exit(job.pod("worker-1"), code=137, reason="OOMKilled", log="allocating 80 GiB")
    assert job.pods() == []
    node = world.node_name("gpu-17")
    assert job.status.message == f"worker-1 on {node} was killed for memory (exit 137)"
    [failure] = job.stored["status"]["failures"]
    expected = {
        "node": node,
        "reason": "OOMKilled",
        "exitCode": 137,
        "logTail": "allocating 80 GiB",
    }
    assert expected.items() <= failure.items()


def test_of_replicas_that_fail_together_the_likeliest_cause_is_named(paper):
    def named(*exits, evicted=None):
        job = paper.submit(tf_job(f"j{len(paper.list('TFJob'))}", Chief=1, Worker=3))
        paper.run_all(job)
        with paper.operator_down():
            for index, (code, ago) in enumerate(exits):
                paper.exit(job.pod(f"worker-{index}"), code=code, ago=ago)
            if evicted:
                paper.evict(job.pod(evicted))
        assert job.status.message.startswith(job.status.failures[0].pod.partition("-")[2])
        return job.status.failures[0].index

    assert named((1, 9), (137, 9), evicted="worker-2") == 2
    assert named((137, 0), (1, 0), (1, 1)) == 0
    assert named((255, 0), (1, 0), (1, 1)) == 2
    assert named((1, 0), (137, 0), (137, 0)) == 1
    assert named((1, 0), (1, 0), (1, 0)) == 0


def test_the_first_failure_and_the_latest_few_are_kept_and_three_logs(paper):
    job = paper.submit(tf_job(Worker=role(1, "ExitCode")))
    for number in range(30):
        paper.until(job.pods)
        paper.run_all(job)
        paper.exit(job.pod("worker-0"), code=130 + number, log="x" * 4096)

    failures = job.status.failures
    assert [failure.exit_code - 130 for failure in failures] == [0, 26, 27, 28, 29]
    keys = {f"j-worker-0.0.{incarnation}.log" for incarnation in (0, 28, 29)}
    assert {f.saved_log for f in failures} - {""} == {f"j-tfjob-logs/{key}" for key in keys}
    assert (len(paper.saved_logs), paper.saved_logs[-1].keep) == (30, keys)
    assert len(msgspec.json.encode(job.stored["status"])) < 16 * 1024


def test_a_log_is_saved_even_if_the_operator_dies_right_after_recording_the_failure(paper):
    job = paper.submit(tf_job(Worker=role(1, "ExitCode")))
    paper.run_all(job)
    paper.crash_after = 0
    paper.exit(job.pod("worker-0"), code=137)
    assert [saved.pod for saved in paper.saved_logs] == ["j-worker-0"]


def test_one_flag_keeps_logs_out_of_the_api(paper):
    paper.configure(capture_logs=False)
    job = paper.submit(tf_job(Worker=1))
    assert "terminationMessagePolicy" not in job.pod("worker-0")["spec"]["containers"][0]
    paper.run_all(job)

    paper.exit(job.pod("worker-0"), code=1, log="secret")
    assert "secret" not in str(job.stored)
    assert paper.saved_logs == []


def test_the_status_gives_the_schedulers_words(world):
    job = world.submit(tf_job(Worker=6))
    for name in job.pods():
        world.leave_unscheduled(job.pod(name), "0/3 nodes are available: 3 Insufficient cpu.")
    assert job.state == ("Created", "Unschedulable")
    assert job.status.message == (
        "worker-0, worker-1, worker-2 and 3 more: 0/3 nodes are available: 3 Insufficient cpu."
    )
    assert len(job.event("Unschedulable")) == 1


def test_a_default_policy_fills_only_unset_fields_of_new_jobs_and_stays_with_them(world):
    old = world.submit(pytorch_job("old", Master=1))
    world.configure(default_policy=RunPolicy(restart_scope="Group", backoff_limit=0))
    new = world.submit(pytorch_job("new", Master=1, Worker=1, backoffLimit=5))
    elastic = world.submit(pytorch_job("elastic", Worker=1, elasticPolicy={}))
    world.configure()

    for job in (old, new):
        world.run_all(job)
        world.evict(job.pod("master-0"))
    assert old.pods(attempt=0) == ["master-0"]
    assert new.pods(attempt=1) == ["master-0", "worker-0"]
    assert elastic.pod("worker-0")["spec"]["restartPolicy"] == "OnFailure"


def test_a_crash_with_no_time_is_listed_once(paper):
    job = paper.submit(tf_job(Worker=role(1, "OnFailure")))
    paper.run_all(job)
    pod = job.pod("worker-0")
    unknown = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
    [main] = pod["status"]["containerStatuses"]
    paper.kubelet.report(pod, containerStatuses=[main | {"lastState": unknown, "restartCount": 1}])
    for _ in range(4):
        paper.settle()
        paper.pass_time(5)
    assert len(job.status.failures) == 1


def test_the_restarting_message_names_the_likeliest_cause(paper):
    job = paper.submit(tf_job(Worker=role(2, "ExitCode")))
    paper.run_all(job)
    paper.pass_time(100)
    with paper.operator_down():
        paper.exit(job.pod("worker-0"), code=137, reason="OOMKilled", ago=5)
        paper.exit(job.pod("worker-1"), code=134)
    assert job.status.message.startswith("worker-0")


def test_a_log_that_cannot_be_saved_is_reported(paper):
    paper.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "j-tfjob-logs"}})
    job = paper.submit(tf_job(Worker=1))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"), code=1)
    assert job.event("FailedSaveLog")[0].message.endswith("j-tfjob-logs is not this job's")
