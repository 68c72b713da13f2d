"""The Trainer example on a local cluster. Its script knows nothing of Muster."""

import re
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

import muster
from muster.model import progress_history
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
STEPS = 1_000_000


def rank(number):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            is_trainer = process.cmdline()[1:2] == ["examples/huggingface/train.py"]
            if is_trainer and process.environ()["RANK"] == str(number):
                return process
    raise LookupError(number)


def test_a_trainer_reports_its_progress_across_a_kill(monkeypatch):
    monkeypatch.chdir(ROOT)
    claim, manifest = yaml.safe_load_all((ROOT / "examples/huggingface/job.yaml").read_text())
    # The roles share one template. The test ends the job, however quick the machine is.
    pod = manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    pod["containers"][0]["args"] += [f"--steps={STEPS}", "--save-steps=8"]

    with muster.local_cluster() as cluster:
        [job] = cluster.submit_all(claim, manifest)

        def progress_when(holds):
            def look():
                status = job.status()
                assert not status.ending, status.message
                return status.progress if status.progress and holds(status) else None

            return eventually(look)

        before = progress_when(lambda status: status.progress.step > 8)
        rank(1).kill()
        after = progress_when(lambda status: status.tracking.progress.attempt == 1)
        status, log = job.status(), "\n".join(line.text for line in job.logs(rank=0))
        job.delete()

    [checkpoint] = map(int, re.findall(r"starts from /checkpoints/checkpoint-(\d+)", log))
    assert before.step - 8 <= checkpoint < after.step
    assert (after.total, after.percent, status.retries) == (STEPS, 0, 1)
    assert float(after.metrics["loss"]) < 5.6  # A model that knows nothing has ln(256).
    assert 0 not in [each.step for each in progress_history.points(after.history)]
