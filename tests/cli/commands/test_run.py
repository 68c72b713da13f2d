"""`muster run`, as a process. Jobs share a run where they can, as each start takes seconds."""

import os
import re
import signal
import subprocess
import sys
import venv
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.command import ROOT, Command, muster, script, write
from tests.support.jobs import jax_job, pytorch_job, role, tf_job
from tests.support.waiting import eventually

ONE_AT_A_TIME = {"group": "sweep", "limit": 1}
QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}


def run_jobs(folder, *objects):
    return muster("run", write(folder / "jobs.yaml", *objects), cwd=folder)


def paragraph(run, job):
    """What the summary says of one job."""
    return re.search(rf"^\w+ {job} .*(\n  .*)*", run.summary, re.MULTILINE)[0]


def processes_marked(mark):
    """Every process of a run, down to its pods, inherits the command's variables or its folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            marked = f"MARK={mark}\0".encode() in (process / "environ").read_bytes()
            if marked or (process / "cwd").readlink().is_relative_to(mark):
                found.append((process / "cmdline").read_text())
    return found


@pytest.fixture(scope="module")
def good_run(tmp_path_factory):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}}
    room = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Mi"}}}
    equipment = {
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
        "pod": {"volumes": [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]},
    }
    writer = script("echo $GREETING > /shared/new; mv /shared/new /shared/note", **equipment)
    reader = script("until cat /shared/note 2>/dev/null; do sleep 0.05; done", **equipment)
    noise = r"printf '\033]0;title\007 \033[2J \302\233 \377\n\033[31mred\033[0m\n10%%\r100%%\n'"
    return run_jobs(
        tmp_path_factory.mktemp("good"),
        tf_job("equipped", Chief=reader, Worker=writer),
        settings | {"data": {"GREETING": "hello"}},
        claim | {"spec": room},
        jax_job("swept", Worker=script("echo said $PROCESS_ID", 2), cleanPodPolicy="All"),
        tf_job("brief", Worker=script("echo said"), spec={"ttlSecondsAfterFinished": 0}),
        tf_job("noisy", Worker=script(noise)),
        tf_job("first", Worker=script("true"), concurrency=ONE_AT_A_TIME),
        tf_job("second", Worker=script("true"), concurrency=ONE_AT_A_TIME, metadata=QUEUED),
    )


def test_it_exits_0_when_every_job_succeeds(good_run):
    assert good_run.status == 0
    assert len(re.findall(r"^\w+ \w+ succeeded after", good_run.summary, re.MULTILINE)) == 6
    assert good_run.output.count("Images are not pulled") == 1


def test_a_config_map_and_a_claim_can_stand_beside_the_job(good_run):
    assert good_run.lines_of("equipped-chief-0") == ["hello"]


def test_a_job_that_cleans_up_at_once_still_shows_its_output(good_run):
    assert good_run.lines_of("swept-worker-0") == ["said 0"]
    assert good_run.lines_of("swept-worker-1") == ["said 1"]
    assert good_run.lines_of("brief-worker-0") == ["said"]


def test_a_queue_label_is_said_to_have_no_effect(good_run):
    assert re.search("TFJob second .*runs outside its queue", good_run.output)


def test_a_pod_cannot_steer_the_terminal(good_run):
    escaped = r"\x1b]0;title\x07 \x1b[2J \x9b " + "\N{REPLACEMENT CHARACTER}"
    assert good_run.lines_of("noisy-worker-0") == [escaped, "red", r"10%\r100%"]
    assert good_run.output.replace("\n", "").isprintable()


@pytest.fixture(scope="module")
def bad_run(tmp_path_factory):
    crash = script(r"printf 'ValueError: \033[2Jno such layer\n' >&2; exit 1")
    huge = script("true", resources={"requests": {"cpu": "9999"}})
    return run_jobs(
        tmp_path_factory.mktemp("bad"),
        tf_job("fine", Worker=script("true")),
        tf_job("crash", Chief=script("sleep 9999"), Worker=crash),
        tf_job("loop", Worker=script("exit 7", restart="OnFailure"), backoffLimit=2),
        tf_job("typo", Worker=role(command=["pyhton"])),
        tf_job("bare", Worker=1),
        tf_job("huge", Worker=huge),
        tf_job("large", Worker=huge, concurrency=ONE_AT_A_TIME),
        tf_job("larger", Worker=huge, concurrency=ONE_AT_A_TIME),
    )


def test_a_worker_that_exits_1_fails_the_job_and_the_command(bad_run):
    assert bad_run.status == 1
    assert bad_run.lines_of("crash-worker-0") == [r"ValueError: \x1b[2Jno such layer"]
    assert re.search("failed after .*: worker-0 on local exited with code 1", bad_run.summary)
    assert r"> ValueError: \x1b[2Jno such layer" in paragraph(bad_run, "crash")
    assert bad_run.output.replace("\n", "").isprintable()
    assert "succeeded" in paragraph(bad_run, "fine")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("loop", "failed .* code 7; 2 of 2 retries used"),
        ("typo", 'failed .*"pyhton": executable file not found'),
        ("bare", 'stuck: .*"tensorflow" has no command'),
        ("huge", "stuck: .*Insufficient cpu\n  this machine cannot hold"),
    ],
)
def test_a_job_that_cannot_work_ends_with_the_reason(bad_run, job, words):
    assert re.search(words, paragraph(bad_run, job))


def test_a_job_whose_turn_will_never_come_ends_the_run_too(bad_run):
    assert re.search("TFJob larger? stuck: waiting for a turn in the group sweep", bad_run.summary)


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([tf_job(Worker=script("true"), suspend=True)], r"jobs.yaml:\d+: .*suspend is true.*--fit"),
        ([tf_job(Worker={"replica": 1, **script("true")})], "did you mean replicas"),
        ([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}], "no job to run"),
        (
            [tf_job(Worker=script("true", envFrom=[{"configMapRef": {"name": "absent"}}]))],
            r"jobs.yaml:\d+: .*envFrom\[0\] needs the ConfigMap absent",
        ),
    ],
)
def test_a_bad_file_exits_2_and_starts_nothing(tmp_path, objects, words):
    run = muster("run", write(tmp_path / "jobs.yaml", *objects), MUSTER_HOME=tmp_path / "home")
    assert run.status == 2
    assert re.search(words, run.output)
    assert not (tmp_path / "home").exists()


def test_runs_at_once_do_not_collide_and_no_signal_leaves_a_process(tmp_path):
    deaf = "trap '' TERM; setsid sleep 9999 & echo up in $MARK; sleep 9999"
    endless = script(deaf, pod={"terminationGracePeriodSeconds": 1})
    crashing = pytorch_job("loop", Worker=script("exit 1", restart="OnFailure"))
    file = write(tmp_path / "jobs.yaml", pytorch_job(Master=endless), crashing)
    statuses = {signal.SIGINT: 130, signal.SIGTERM: 143, signal.SIGKILL: -9}
    with ExitStack() as stack:
        runs = {}
        for number in statuses:
            (folder := tmp_path / number.name).mkdir()
            runs[number] = (
                folder,
                stack.enter_context(Command("run", file, cwd=folder, MARK=folder)),
            )
        for folder, run in runs.values():
            assert run.until(r"^j-master-0 +\| up in (.*)")[1] == str(folder)
            run.until(r"loop retry \d+: worker-0 on local exited with code 1")
            run.until("loop has no runPolicy.backoffLimit: it retries until Ctrl-C")

        for number, (folder, run) in runs.items():
            assert run.kubectl("get", "pod/j-master-0", "-o=jsonpath={.status.phase}") == "Running"
            cluster = Path(run.until(r"--kubeconfig (\S+)")[1]).parent
            assert processes_marked(folder)
            assert processes_marked(cluster)
            # A terminal sends Ctrl-C to the whole process group.
            (os.killpg if number == signal.SIGINT else os.kill)(run.process.pid, number)
            assert run.wait() == statuses[number]
            assert "Traceback" not in run.output
            assert number == signal.SIGKILL or not cluster.exists()
            eventually(lambda both=(folder, cluster): not any(map(processes_marked, both)))


def test_a_wheel_runs_a_job_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    venv.create(tmp_path / "venv", symlinks=True)
    (wheel,), tools = tmp_path.glob("*.whl"), tmp_path / "venv/bin"
    pip = [sys.executable, "-m", "pip", "--python", tools / "python", "install", "--quiet"]
    pins = ["--constraint", ROOT / "requirements/constraints.txt"]
    subprocess.run([*pip, "--no-compile", *pins, wheel], check=True)

    job = jax_job(Worker=script("python -c 'import muster; print(muster.__file__)'", 2))
    run = muster("run", write(tmp_path / "job.yaml", job), cwd=tmp_path, program=[tools / "muster"])
    assert run.status == 0
    assert run.lines_of("worker-1")[0].startswith(str(tmp_path / "venv"))


def test_a_production_manifest_runs_here_with_fit_and_mount(tmp_path):
    for name, text in {
        "code/train.sh": "echo $CUDA_VISIBLE_DEVICES: $(cat /data/a)",
        "data/a": "hi",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    claims = [
        {"name": n, "persistentVolumeClaim": {"claimName": n}} for n in ("datasets", "output")
    ]
    worker = script(
        "sh /app/train.sh && touch /out/model && sleep 2",
        replicas=2,
        resources={"limits": {"nvidia.com/gpu": 8, "cpu": 96, "memory": "900Ti"}},
        volumeMounts=[
            {"name": "datasets", "mountPath": "/data"},
            {"name": "output", "mountPath": "/out"},
        ],
        pod={"nodeSelector": {"pool": "h100"}, "volumes": claims},
    )
    file = write(tmp_path / "job.yaml", tf_job(Worker=worker, successPolicy="AllWorkers"))
    assert "needs the PersistentVolumeClaim datasets" in muster("run", file).output

    mounts = [f"--mount=/app={tmp_path}/code", f"--mount=datasets={tmp_path}/data"]
    run = muster("run", file, "--fit", *mounts, CUDA_VISIBLE_DEVICES="4,5,6,7")

    assert run.status == 0
    for change in (
        "nodeSelector is dropped",
        "asks for 2 nvidia.com/gpu, not 8",
        "--mount output=DIR",
    ):
        assert change in run.output
    assert sorted(run.lines_of("worker-0") + run.lines_of("worker-1")) == ["4,5: hi", "6,7: hi"]
