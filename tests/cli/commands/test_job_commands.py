"""Looking at jobs and acting on them. The command runs in this process, to be quick."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest

from muster import KubeError, connect
from muster.api.settings import Settings
from muster.cli.main import app, main
from muster.cli.output.why_page import _picture, _silence
from muster.client.views.advice import next_steps
from muster.client.views.diagnosis import Diagnosis
from muster.client.views.explanation import explain_schedule
from muster.client.views.log_evidence import Silence
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.schedule import read_schedule_manifest
from muster.kinds.scheduled.spec import ScheduleStatus
from muster.model.reading import read_manifest
from tests.plan.gates.test_capacity import group, short
from tests.support.access import new_token, write_kubeconfig
from tests.support.backups import back_up, lose_everything, restore
from tests.support.command import Command, muster
from tests.support.jobs import after, batch_job, env, pytorch_job, role, scheduled_job, tf_job
from tests.support.world import JobHandle


@dataclass
class Said:
    status: int
    text: str


@pytest.fixture
def cli(plane, namespace, monkeypatch, capsys):
    def run(*arguments, kubeconfig=plane.kubeconfig):
        capsys.readouterr()
        monkeypatch.setattr(
            sys, "argv", ["muster", *arguments, f"--kubeconfig={kubeconfig}", "-n", namespace]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        ours = (line for line in (out + err).splitlines(True) if "[info " not in line)
        return Said(stop.value.code, "".join(ours))

    return run


def end(real, job, code=0, **details):
    real.run_all(job)
    real.exit(*map(job.pod, job.pods()), code=code, **details)


def handle(real, kind, name):
    return JobHandle(real, kind, name, real.get(kind, name)["metadata"]["uid"])


def test_list_has_every_kind_in_one_table(real, cli):
    train = real.submit(tf_job("train", Worker=3, metadata={"labels": {"team": "a"}}))
    real.run(train.pod("worker-0"))
    real.submit(scheduled_job(schedule="@yearly"))

    rows = sorted(line.split()[:-1] for line in cli("list").text.splitlines())
    assert rows == [
        ["NAME", "KIND", "STATE", "REASON", "READY", "RETRIES"],
        ["s", "ScheduledJob", "Scheduled", "Waiting", "-", "-"],
        ["train", "TFJob", "Running", "Starting", "1/3", "0"],
    ]
    assert cli("list", "-l", "team=a", "-o", "name").text == "tfjob/train\n"
    assert len(json.loads(cli("list", "-l", "team", "-o", "json").text)["items"]) == 1


def test_list_and_why_point_out_the_pods_that_outlive_their_job(real, cli):
    job = real.submit(tf_job(Chief=1, PS=1))
    real.run_all(job)
    real.exit(job.pod("chief-0"))
    listed = cli("list").text
    assert "Completed   1/2" in listed
    assert "with pods that are still running: j." in listed
    page = cli("why", "j").text
    assert page.endswith(f" -n {real.namespace} to these commands)\n")
    assert page.startswith("TFJob j succeeded: chief-0 succeeded. Still running: ps-0.\n")
    assert f"kubectl patch -n {real.namespace} tfjob j --type=merge -p " in page
    assert """'{"spec":{"runPolicy":{"cleanPodPolicy":"Running"}}}'""" in page

    job.edit(runPolicy={"cleanPodPolicy": "Running"})
    assert "still running" not in cli("list").text


def test_logs_has_what_was_saved_of_a_pod_that_could_not_be_stopped(real, cli):
    real.set_quota(pods=0, scopes=["Terminating"])
    job = real.submit(tf_job(Worker=2))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=1)
    saved = {"metadata": {"name": "j-tfjob-stopped-logs"}, "data": {"j-worker-1": "one\ntwo"}}
    real.create({"kind": "ConfigMap"} | saved)

    assert cli("logs", "j", "--rank", "1", "--tail", "1").text.split()[-1:] == ["two"]
    assert "one" in cli("logs", "j", "--rank", "1").text


def test_list_watch_sees_a_job_that_its_ttl_removes(real, plane):
    job = real.submit(after("brief", ttlSecondsAfterFinished=0))
    there = f"--kubeconfig={plane.kubeconfig}", "-n", real.namespace
    with Command("list", "--watch", *there) as listing:
        listing.until("^brief")
        real.run_all(job)
        listing.until("Running +1/1")
        real.exit(job.pod("0"))
        listing.until("Deleted")


def test_why_gives_the_answer_first_and_keeps_the_terminal_safe(real, cli):
    job = real.submit(pytorch_job("bert", Master=1, Worker=2, restartScope="Group", backoffLimit=1))
    real.submit(after("report", "bert"))
    for _ in range(2):
        real.run_all(job)
        real.exit(job.pod("worker-1"), code=137, reason="OOMKilled", log="step 7\n\x1b]0;owned\x07")

    text = cli("why", "bert").text

    assert text.startswith("PyTorchJob bert failed: worker-1 on ")
    for part in (
        "> step 7",
        "Worker  .x",
        "attempt 1 began",
        "Time spent",
        "goodput ",
        "before  batchjob/report",
        "memory limit",
    ):
        assert part in text
    assert text.replace("\n", "").isprintable()
    assert "muster why bert" in cli("why", "report").text
    assert cli("logs", "bert", "--attempt", "0").text.startswith("worker-1 | step 7")
    assert cli("logs", "bert", "--attempt=0", "--rank=2").text.startswith("worker-1 | step 7")
    assert "it has only worker-1" in cli("logs", "bert", "--attempt=0", "--role=master").text


def test_why_marks_the_replica_that_failed_and_not_those_that_were_stopped(real, cli):
    pool = real.submit(batch_job("pool", backoffLimit=0))
    end(real, pool, code=1)
    trio = real.submit(tf_job("trio", Worker=role(3, "Never")))
    real.run_all(trio)
    real.exit(trio.pod("worker-1"), code=1)

    assert "Worker  x\n" in cli("why", "pool").text
    assert "Worker  .x.\n" in cli("why", "trio").text


def test_a_job_is_not_silent_if_one_replica_has_just_printed():
    job = read_manifest(KINDS["TFJob"], tf_job(Worker=2), Settings())
    found = Diagnosis(job, datetime.now(UTC), {}, Silence({"worker-0": 0, "worker-1": 999}))
    assert "muster restart j" not in next_steps(found)


def test_the_picture_of_1000_replicas_fits_and_hides_no_failure():
    states = ["running"] * 1000
    states[613] = "failed"
    *rows, legend = _picture({"Worker": states})
    assert (len(rows), max(map(len, rows)) <= 80, "".join(rows).count("x")) == (6, True, 1)
    assert legend == "# 999 running   x 1 failed"


def test_the_answer_does_not_stutter():
    status = ScheduleStatus(reason="Running", message="running s-1")
    schedule = replace(read_schedule_manifest(scheduled_job()), status=status)
    assert explain_schedule(schedule).answer == "ScheduledJob s is running s-1."


def test_the_longest_silences_come_first():
    lines = list(_silence({f"worker-{n}": float(n) for n in range(999)} | {"master-0": None}))
    assert (lines[0].split(), len(lines)) == (["16m", "worker-998"], 13)


def test_a_name_must_mean_one_job(real, cli):
    real.submit(tf_job("train", Worker=1))
    real.submit(batch_job("train"))
    assert cli("delete", "train") == Said(
        2, "muster: train could be tfjob/train or batchjob/train; say which\n"
    )
    assert "did you mean train?" in cli("why", "trian").text
    assert cli("delete", "tfjobs/train") == Said(0, "tfjob/train deleted\n")
    assert real.list("TFJob") == []


def test_wait_exits_as_the_jobs_did(real, cli):
    good, bad, _ = (real.submit(after(name)) for name in ("good", "bad", "slow"))
    end(real, good)
    end(real, bad, code=1)
    assert [cli("wait", *names).status for names in (["good"], ["good", "bad"])] == [0, 1]
    assert cli("wait", "slow", "--timeout", "50ms") == Said(
        1, "muster: batchjob/slow has not ended in time\n"
    )


def test_suspend_resume_and_restart_cost_nothing(real, cli):
    team = {"labels": {"team": "a"}}
    job = real.submit(
        pytorch_job(Master=1, Worker=1, restartScope="Group", backoffLimit=0, metadata=team)
    )
    pool = real.submit(batch_job("pool", metadata=team))

    assert cli("suspend", "-l", "team=a").status == 0
    real.settle()
    assert (job.pods(), pool.pods()) == ([], [])
    cli("resume", "j", "pool")
    real.settle()
    real.run_all(job)

    real.hold_termination(old := job.pod("worker-0"))
    cli("restart", "j", "--pods")
    real.settle()
    assert job.status.tracking.restart.startswith("pods:")
    assert (job.pods(attempt=2), job.status.reason) == ([], "Restarting")
    real.finish_termination(old)
    real.restart_operator()
    assert env(job.pod("master-0"))["MUSTER_ATTEMPT"] == "2"
    assert (job.status.retries, job.status.disruptions, job.status.failures) == (0, 0, [])


def test_acting_says_what_did_not_change(real, cli):
    team = {"labels": {"team": "a"}}
    real.submit(batch_job("pool", metadata=team))
    real.submit(scheduled_job(schedule="@yearly") | {"metadata": {"name": "s", **team}})
    assert cli("resume", "pool") == Said(0, "batchjob/pool was not suspended\n")
    assert cli("suspend", "pool", "s").text == "batchjob/pool suspended\nscheduledjob/s suspended\n"
    assert cli("suspend", "-l", "team=a").text.count("is suspended already") == 2
    assert cli("restart", "-l", "team=a") == Said(0, "muster: no live job matches team=a\n")
    assert cli("resume", "pool").text == "batchjob/pool resumed\n"


def test_a_schedule_is_not_taken_for_a_job_nor_a_job_for_a_schedule(real, cli, plane):
    real.submit(
        scheduled_job(schedule="@yearly") | {"metadata": {"name": "s", "labels": {"a": ""}}}
    )
    real.submit(batch_job("s"))
    assert cli("wait", "-l", "a").status == 1
    assert cli("why", "scheduledjob/s").text.startswith("ScheduledJob s is waiting: ")
    assert "-l muster.dev/scheduled-job=s" in cli("logs", "scheduledjob/s").text
    with (
        connect(plane.kubeconfig, namespace=real.namespace) as cluster,
        pytest.raises(KubeError, match="not a schedule"),
    ):
        cluster.job("batchjob/s").trigger()


def test_rerun_finds_the_chains_of_jobs_in_several_namespaces(real, plane):
    real.submit(after("b", "a"))
    end(real, real.submit(after("a")), code=1)
    real.create({"kind": "Namespace", "metadata": {"name": (other := f"{real.namespace}-other")}})
    failed = {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    with (
        connect(plane.kubeconfig, namespace=other) as there,
        connect(plane.kubeconfig, namespace=real.namespace) as here,
    ):
        first = there.submit(after("a"))
        real.call(real.client.patch(*first.read().place, failed, subresource="status"))
        copies = here.rerun(first, here.job("a"))
    assert sorted(each.name for each in copies) == ["a-r1", "a-r1", "b-r1"]


def test_rerun_takes_a_chain_from_its_failed_step(real, cli):
    real.submit(after("evaluate", "train"))
    real.submit(after("alarm", {"name": "evaluate", "when": "Failed"}))
    train = real.submit(tf_job("train", Worker=1, runAfter=[{"name": "prepare"}]))
    assert "has not finished" in cli("rerun", "train").text
    end(real, real.submit(after("prepare", ttlSecondsAfterFinished=0)))
    end(real, train, code=1)

    assert cli("rerun", "evaluate").text.split()[::2] == [
        "batchjob/alarm-r1",
        "batchjob/evaluate-r1",
        "tfjob/train-r1",
    ]
    real.settle()
    end(real, handle(real, "TFJob", "train-r1"))
    end(real, handle(real, "BatchJob", "evaluate-r1"))
    assert handle(real, "BatchJob", "alarm-r1").state == ("Succeeded", "Skipped")


def test_rerun_takes_a_chain_that_was_restored_from_a_backup(real, cli):
    real.submit(after("b", "a"))
    end(real, real.submit(after("a")), code=1)
    backup = back_up(real)
    lose_everything(real)
    restore(real, backup)

    assert cli("rerun", "b").text.split()[::2] == ["batchjob/a-r1", "batchjob/b-r1"]
    real.settle()
    assert handle(real, "BatchJob", "a-r1").pods() == ["0"]
    assert handle(real, "BatchJob", "b-r1").status.reason == "WaitingForDependency"


def test_the_commands_say_who_has_the_turns(real, plane, cli):
    policy = {"concurrency": {"group": "sweep", "limit": 1}}
    first, _, _ = (real.submit(batch_job(name, runPolicy=policy)) for name in "abc")

    page = cli("why", "c").text
    assert page.startswith("BatchJob c is waiting (WaitingForTurn): waiting for a turn in the")
    assert "has a turn  batchjob/a: Starting\n  ahead       batchjob/b\n" in page
    assert "muster why batchjob/a" in page
    assert "nothing to restart" in cli("restart", "c").text

    there = f"--kubeconfig={plane.kubeconfig}", "-n", real.namespace
    with Command("wait", "b", *there) as waiting, Command("logs", "-f", "b", *there) as following:
        for command in (waiting, following):
            command.until("^muster: batchjob/b WaitingForTurn: .* the group sweep")
        end(real, first)
        end(real, handle(real, "BatchJob", "b"))
        assert waiting.wait() == 0


def test_why_points_a_job_that_has_yielded_to_the_first_in_line(real, cli):
    for name in "abc":
        short(real, group(name, schedulingPolicy={"scheduleTimeoutSeconds": 0}))

    page = cli("why", "c").text

    assert page.startswith("JAXJob c is waiting (WaitingForCapacity): the job gave its pods back")
    assert "muster why jaxjob/a\n" in page


def test_no_cluster_and_no_permissions_get_one_line_each(api, config, cli, tmp_path):
    token, _ = new_token(api, "nobody")
    powerless = write_kubeconfig(tmp_path / "a", config, user={"token": token})
    away = write_kubeconfig(tmp_path / "b", config, cluster={"server": "https://127.0.0.1:1"})
    for kubeconfig, advice in ((powerless, "muster-edit"), (away, "muster local up")):
        said = cli("list", kubeconfig=kubeconfig)
        assert (said.status, said.text.count("\n"), advice in said.text) == (1, 1, True)


def test_an_unknown_option_is_not_taken_for_a_file():
    assert (
        muster("run", "--fitt", "job.yaml").output
        == "muster: --fitt is not an option of this command; see --help\n"
    )


def test_completion_knows_the_commands_and_flags():
    script = muster("completion", "bash").output
    assert "rerun" in script
    assert "--attempt" in script


def test_the_zsh_script_hooks_itself_in_when_it_is_sourced(capsys):
    app(["completion", "zsh"])
    script = capsys.readouterr().out
    assert "_cyclopts_muster() {" in script
    assert "\ncompdef _muster muster" in script


def test_completion_offers_the_names_of_jobs_or_is_silent(real, plane, capsys, monkeypatch):
    def offered(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["muster", "__complete", *words, ""])
        with pytest.raises(SystemExit):
            main()
        out, err = capsys.readouterr()
        return sorted(out.partition("begin")[2].split()), err

    for each in (tf_job("train", Worker=1), batch_job("train"), batch_job("report")):
        real.submit(each)
    there = "-n", real.namespace, "--kubeconfig", str(plane.kubeconfig)
    names = ["batchjob/train", "report", "tfjob/train"]
    assert offered("why", *there) == offered(*there, "delete", "report") == (names, "")
    assert offered("why", "--kubeconfig", f"{plane.kubeconfig}.absent") == ([], "")
    real.submit(scheduled_job(name="train", schedule="@yearly"))
    assert offered("trigger", *there) == (["train"], "")


def test_help_loads_nothing_that_is_slow():
    listing = "import sys, muster.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert not {"asyncio", "aiohttp", "msgspec", "yaml"} & set(loaded)


def test_the_overview_has_every_command_and_needs_no_parser():
    command = [sys.executable, "-X", "importtime", "-m", "muster", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    listed = {line.split()[0] for line in shown.stdout.splitlines() if line.startswith("  ")}
    assert listed - {"muster"} == {name for name in app if not name.startswith(("-", "_"))}
    assert "cyclopts" not in shown.stderr


def test_each_crash_in_place_is_an_attempt_of_its_own(real, cli):
    job = real.submit(tf_job(Worker=role(1, "OnFailure"), backoffLimit=1))
    real.run_all(job)
    real.exit(job.pod("worker-0"), code=1, log="first", ago=5)
    real.restart_container(job.pod("worker-0"))
    real.exit(job.pod("worker-0"), code=1, log="ERROR\rlast")
    assert [cli("logs", "j", "--attempt", n).text for n in "01"] == [
        "worker-0 | first\n",
        "worker-0 | ERROR\\rlast\n",
    ]
