"""`muster submit` and `trigger`, and what is refused of a chain before anything starts."""

import json
import signal

import pytest

from muster.api import kueue
from muster.kube.resources import Resource
from tests.support.command import Command, muster, write
from tests.support.in_process import cli
from tests.support.jobs import after, batch_job, kubernetes_job, role, scheduled_job, tf_job
from tests.support.world import JobHandle, name_of


@pytest.fixture
def there(plane, namespace):
    return ["--kubeconfig", plane.kubeconfig, "-n", namespace]


def test_dependents_are_created_first_and_a_queued_one_is_gated(api, there, tmp_path):
    queued = {"labels": {kueue.QUEUE: "q"}}
    train = tf_job("train", Worker=1, metadata=queued, runAfter=[{"name": "export"}])
    api.create(after("older"))
    jobs = kubernetes_job("export"), after("report", "train", "older", "tarin"), train

    sent = muster("submit", write(tmp_path / "chain.yaml", *jobs), *there)

    assert sent.status == 0
    assert "will wait for tarin, which does not exist yet; did you mean train?" in sent.output
    assert "older" not in sent.output
    report, train = api.get("BatchJob", "report")["metadata"], api.get("TFJob", "train")["metadata"]
    assert int(report["resourceVersion"]) < int(train["resourceVersion"])
    assert train["annotations"] == {kueue.ADMISSION_GATES: kueue.OUR_GATE}


def test_if_one_job_is_refused_none_is_sent(api, there, tmp_path):
    api.create(after("a"))
    sent = muster("submit", write(tmp_path / "chain.yaml", after("a"), after("b", "a")), *there)
    assert (sent.status, list(map(name_of, api.list("BatchJob")))) == (1, ["a"])


def test_a_refused_job_leaves_the_config_map_beside_it_as_it_was(api, there, tmp_path):
    def settings(value):
        head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
        return head | {"data": {"rate": value}}

    api.create(after("a"))
    api.create(settings("old"))
    sent = muster("submit", write(tmp_path / "job.yaml", settings("new"), after("a")), *there)
    assert (sent.status, api.get("ConfigMap", "settings")["data"]) == (1, {"rate": "old"})


def test_a_template_for_another_namespace_is_refused_at_submission(api, there, tmp_path):
    schedule = scheduled_job()
    schedule["spec"]["jobTemplate"]["metadata"] = {"namespace": "elsewhere"}
    sent = muster("submit", write(tmp_path / "s.yaml", schedule), *there)
    assert (sent.status, api.list("ScheduledJob")) == (2, [])
    assert "namespace cannot be another than the schedule's" in sent.output


def test_following_ends_as_the_job_does(real, there, tmp_path):
    with Command("submit", "--follow", write(tmp_path / "a.yaml", after("a")), *there) as command:
        command.until("BatchJob a Starting")
        job = JobHandle(real, "BatchJob", "a", real.get("BatchJob", "a")["metadata"]["uid"])
        real.until(job.pods)
        real.run_all(job)
        real.exit(job.pod("0"), code=3)
        assert command.wait() == 1
    assert "exited with code 3" in command.summary


def test_following_does_not_pretend_that_ctrl_c_ends_the_job(real, there, tmp_path):
    file = write(tmp_path / "a.yaml", tf_job("a", Worker=role(1, "ExitCode")))
    with Command("submit", "--follow", file, *there) as command:
        command.until("TFJob a Starting")
        job = JobHandle(real, "TFJob", "a", real.get("TFJob", "a")["metadata"]["uid"])
        real.until(job.pods)
        real.run_all(job)
        real.exit(job.pod("worker-0"), code=137)
        command.until("it retries until it is deleted")
        command.process.send_signal(signal.SIGINT)
        assert command.wait() == 130
    assert "carries on" in command.output


def test_a_schedule_is_submitted_and_triggered(real, there, tmp_path):
    muster("submit", write(tmp_path / "s.yaml", scheduled_job(schedule="@yearly")), *there)
    run = muster("trigger", "s", *there).output.strip()
    assert real.until(lambda: real.get("BatchJob", run))


@pytest.mark.parametrize(
    ("command", "jobs", "words"),
    [
        ("submit", [after("a", "b"), after("b", "a")], "makes a cycle: a -> b -> a"),
        (
            "run",
            [after("prepare"), after("b", "prepar")],
            "not in these files; did you mean prepare",
        ),
        ("run", [kubernetes_job("a")], "`muster convert`"),
        ("validate", [after("a"), tf_job("a", Worker=1), after("b", "a")], "give its kind"),
        (
            "validate",
            [scheduled_job(after("a", restart="Always"))],
            "jobTemplate.spec.template.spec.restartPolicy",
        ),
    ],
)
def test_a_chain_that_cannot_work_is_refused_at_its_line(tmp_path, command, jobs, words):
    refused = muster(command, write(tmp_path / "f.yaml", *jobs), KUBECONFIG=tmp_path / "none")
    assert refused.status == 2
    assert refused.output.startswith(f"{tmp_path}/f.yaml:")
    assert words in refused.output


def test_a_stored_cron_job_converts_and_is_accepted(real, tmp_path):
    real.resources["CronJob"] = Resource("batch/v1", "CronJob", "cronjobs")
    written = scheduled_job(
        {"spec": batch_job()["spec"]}, schedule="@yearly", timeZone="Asia/Tokyo"
    )
    stored = real.create(written | {"apiVersion": "batch/v1", "kind": "CronJob"})

    converted = muster("convert", write(tmp_path / "cron.yaml", stored), "-o", "json")

    status = real.submit(json.loads(converted.output)).stored["status"]
    assert status["reason"] == "Waiting"
    assert status["nextScheduleTime"].endswith("12-31T15:00:00Z")


def test_submit_refuses_a_cycle_when_one_job_spells_its_namespace(api, plane, namespace, tmp_path):
    jobs = after("a", "b", metadata={"namespace": namespace}), after("b", "a")
    sent = muster(
        "submit",
        write(tmp_path / "f.yaml", *jobs),
        "--kubeconfig",
        plane.kubeconfig,
        "-n",
        namespace,
    )
    assert sent.status == 2, sent.output


def test_a_sibling_named_with_the_wrong_kind_is_noticed(tmp_path):
    s = scheduled_job(after("a"), after("b", {"name": "a", "kind": "Job"}))
    said = muster("validate", write(tmp_path / "f.yaml", s))
    assert "that template is of another kind" in said.output


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("trainer.kubeflow.org/v1alpha1", "TrainJob"),
        ("kubeflow.org/v1beta1", "Experiment"),
        ("ray.io/v1", "RayJob"),
    ],
)
def test_another_operators_kind_is_not_blamed_on_the_installation(
    there, tmp_path, api_version, kind
):
    theirs = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "t"}, "spec": {}}
    sent = cli("submit", write(tmp_path / "job.yaml", theirs), *there)
    assert (sent.status, "muster install" in sent.text) == (2, False)
    assert f"no kind {kind} in {api_version}, and Muster does not run that kind" in sent.text
