"""Each example trains with its real framework, under the real command."""

import re

from tests.support.command import ROOT, Command, muster


def train(example, **variables):
    run = muster("run", f"examples/{example}", **variables)
    assert run.status == 0
    return run


def assert_loss_falls(run, source):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", "\n".join(run.lines_of(source)))]
    assert losses[-1] < losses[0] / 20


def accuracy(run, source):
    return float(re.search(r"accuracy (\S+)", "\n".join(run.lines_of(source)))[1])


def test_every_example_is_valid_and_has_names_of_its_own():
    files = sorted(ROOT.glob("examples/*/job.yaml"))
    assert muster("validate", *files).status == 0
    names = [name for file in files for name in re.findall(r"\n  name: (.*)", file.read_text())]
    assert len(names) == len(set(names))


def test_the_manual_has_a_command_for_every_example():
    page = (ROOT / "docs/examples.md").read_text()
    listed = re.findall(r"^\| `muster \w+ examples/(\S+)`", page, re.MULTILINE)
    assert sorted(listed) == sorted(file.parent.name for file in ROOT.glob("examples/*/job.yaml"))


def test_tensorflow():
    run = train("tensorflow")
    for source in ("chief-0", "worker-0", "worker-1"):
        assert "training as one of 3 replicas" in run.lines_of(source)
    assert_loss_falls(run, "chief-0")
    assert accuracy(run, "chief-0") > 0.95


def test_tensorflow_with_a_parameter_server():
    run = train("tensorflow-parameter-server")
    assert_loss_falls(run, "chief-0")
    assert "learned y = 3.00x + 2.00, kept on /job:ps/" in run.output


def test_pytorch_under_plain_python():
    run = train("pytorch")
    assert "rank 1 of 2" in run.lines_of("worker-0")
    assert_loss_falls(run, "master-0")


def test_pytorch_under_torchrun_forms_one_group_of_two_times_four():
    lines = train("pytorch-torchrun").lines_of("master-0")
    assert "eight-ranks-master-0 has ranks [0, 1, 2, 3]" in lines
    assert "eight-ranks-worker-0 has ranks [4, 5, 6, 7]" in lines
    assert "weights 1.0 2.0 3.0 4.0 5.0 6.0 7.0 8.0" in lines


def test_elastic_pytorch_takes_in_a_worker_that_is_added_midway():
    # With this pause, two workers could not finish within the test's time limit.
    with Command("run", "examples/pytorch-elastic/job.yaml", PAUSE=2) as run:
        run.until(r"step +0 .* on 2 workers")
        run.kubectl("scale", "pytorchjob", "elastic", "--replicas=3")
        assert run.wait() == 0
    assert re.search(r"^worker-2 +\| rank \d of 3, from step [1-9]", run.output, re.MULTILINE)
    assert re.search(r"step 200 .* on 3 workers", run.output)
    assert "learned y = 3.00x + 2.00" in run.output
    assert "retries" not in run.summary


def test_a_killed_rank_costs_one_retry_and_changes_no_weight():
    run = muster("run", "examples/pytorch-checkpoint", "examples/pytorch-in-place")
    assert run.status == 0
    killed, in_place, calm = (
        [line for line in run.lines_of(f"{job}-master-0") if line.startswith("SHA-256")]
        for job in ("killed", "in-place", "calm")
    )
    assert len(killed) == 1
    assert killed == in_place == calm
    assert "muster: attempt 1 starts" in run.lines_of("in-place-worker-0")
    assert "attempt 1: rank 1 of 2 starts after step 100" in run.lines_of("killed-worker-0")
    assert "killed Restarting: worker-0 on local was killed by SIGKILL (exit 137)" in run.output
    assert re.findall("retries: .*", run.summary) == ["retries: 1 charged, 0 free"] * 2


def test_xgboost():
    run = train("xgboost")
    assert "rank 2 of 3" in run.lines_of("worker-1")
    assert_loss_falls(run, "master-0")
    assert accuracy(run, "master-0") > 0.95  # Its own strip is a third of the plane.


def test_jax():
    run = train("jax")
    assert_loss_falls(run, "worker-0")
    assert "process 1 of 2 holds 256 of 512 points" in run.lines_of("worker-1")
    assert "learned y = 3.00x^2 + 2.00x + 1.00" in run.lines_of("worker-1")


def test_jax_where_there_are_no_user_namespaces():
    run = train("jax", MUSTER_NO_NAMESPACES=1)
    assert any("MUSTER_NO_NAMESPACES" in line for line in run.lines_of("muster"))
    assert "learned y = 3.00x^2 + 2.00x + 1.00" in run.lines_of("worker-1")


def test_mpi_is_refused_with_the_reason():
    run = muster("run", "examples/mpi/job.yaml")
    assert run.status == 2
    assert "MPIJob cannot run locally: its launcher enters the workers with" in run.output
