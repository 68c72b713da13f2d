"""Progress in the table of `muster list`, on the page of `muster why`, and as a live bar."""

import sys
from dataclasses import replace

import pytest

from muster.api.progress import Progress
from muster.api.status import Condition, Status
from muster.cli.output import why_page
from muster.cli.output.list_table import Table
from muster.cli.output.progress_bar import ProgressBar
from muster.cli.output.terminal import Labelled, complain
from muster.client.jobs.lookup import ClusterObject
from muster.client.views.diagnosis import Diagnosis
from muster.client.views.explanation import explain_job
from muster.client.views.rows import row_of
from tests.support.jobs import tf_job

METRICS = {"lr": "3e-4", "loss": "0.31", "epoch": "\x1b[2J"}
PROGRESS = Progress(step=4200, total=10_000, percent=42, eta_seconds=5100, metrics=METRICS)


@pytest.fixture
def job(paper):
    return ClusterObject(paper.submit(tf_job(Worker=1)).stored)


def test_a_watched_table_gains_its_columns_with_the_first_progress(job, paper, capsys):
    row = row_of(job, paper.now())
    capsys.readouterr()
    table = Table([row], with_namespace=False, with_queue=False, wide=False)
    table.update(replace(row, progress=PROGRESS), deleted=False)

    before, _, after, cells = map(str.split, capsys.readouterr().out.splitlines())
    assert after == [*before, "STEP", "DONE", "ETA", "METRICS"]
    assert cells[len(before) :] == ["4200/10000", "42%", "1h25m", r"loss=0.31,epoch=\x1b[2J"]


def test_why_has_the_position_and_every_metric(job, paper):
    job.job.status.progress = PROGRESS
    page = why_page.render(explain_job(Diagnosis(job.job, paper.now(), {})))
    assert "\nProgress\n  step 4200/10000, 42%, 1h25m left\n  loss=0.31  epoch=" in page


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_bar_stays_below_the_output_and_only_on_a_terminal(
    job, capsys, monkeypatch, is_terminal
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    for name, value in {"COLUMNS": "70", "TERM": "xterm", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    capsys.readouterr()
    bar = ProgressBar(lines := Labelled())

    bar.update(job.identity, Status(progress=PROGRESS))
    lines.output("a", "one\ntw")
    lines.output("a", "o\n")
    complain("trouble")
    bar.update(job.identity, Status([Condition("Succeeded", "True")], progress=PROGRESS))
    lines.output("a", "three\n")

    drawn = "j [########------------] step 4200/10000, 42%, 1h25m left, loss=0.31,\r\x1b[K"
    shown = drawn * is_terminal
    assert capsys.readouterr().out == f"{shown}a | one\na | two\n{shown}a | three\n"
