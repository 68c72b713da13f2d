"""What the supervisor makes of a series of the program's reports."""

import pytest

from muster.supervisor.progress_run import Reading, Run


def after(*reports):
    """Each report is a time, a step and perhaps a loss."""
    run = Run(attempt=0)
    for time, step, *loss in reports:
        run.add(Reading(step, 1000, {"loss": loss[0]} if loss else {}), time)
    return run.as_json("")


def test_the_pace_is_the_recent_one():
    slow = [(10 * step, step) for step in range(1, 101)]
    fast = [(1000 + n, 100 + n) for n in range(1, 800)]
    assert (after(*slow)["pace"], after(*slow, *fast)["pace"]) == (10, 1)


def test_the_zero_that_a_resumed_program_reports_first_is_no_step():
    assert after((0, 0)) is None
    sample = after((0, 0), (1, 410), (21, 420))
    assert (sample["pace"], sample["origin"]) == (2, 400)


@pytest.mark.parametrize(
    ("steps", "shown"),
    [([11, 10, 12, 11, 11], 12), ([900, 801, 802], 900), ([900, 801, 802, 803], 803), ([90, 1], 1)],
)
def test_the_step_goes_back_unless_one_rank_is_merely_behind_another(steps, shown):
    assert after(*enumerate(steps))["step"] == shown


@pytest.mark.parametrize(
    ("losses", "diverges"),
    [
        ([(1, "nan"), (2, "tensor(inf)"), (3, "-Infinity"), (4, "1")], True),
        ([(1, "nan"), (2, "nan"), (3, "0.1"), (4, "nan"), (5, "nan")], False),
        ([(1, "nan"), (1, "nan"), (1, "nan"), (2, "nan")], False),
        ([(1, "info"), (2, "n/a"), (3, "")], False),
    ],
)
def test_three_steps_in_a_row_without_a_finite_loss_are_a_divergence(losses, diverges):
    assert ("divergence" in after(*((0, *each) for each in losses))) == diverges


def diverges_at(form, loss_at):
    run = Run(attempt=0)
    for step in range(1, 500):
        loss = loss_at(step)
        run.add(Reading(step, 500, {"loss": loss} if loss else {}, form=form), step)
        if run.has_diverged:
            return step
    return None


@pytest.mark.parametrize("form", ["bar", "post"])
@pytest.mark.parametrize("every", [1, 10])
def test_a_repeated_loss_diverges_only_if_it_outlasts_several_finite_ones(form, every):
    def logging(bad):
        return lambda step: "nan" if step // every in bad else str(step // every)

    assert diverges_at(form, logging({5, 6, 20})) is None
    assert diverges_at(form, logging(range(5, 500))) == 9 * every


def test_a_bar_may_begin_with_a_placeholder_but_a_post_does_not():
    assert diverges_at("bar", lambda step: "inf" if step < 400 else "1") is None
    assert diverges_at("post", lambda step: "nan" if step >= 10 else None) == 50


def test_any_new_text_of_a_step_is_a_new_step():
    run, texts = Run(attempt=0), ["0.01", "0.02", "0.02", "0.01", "2k"]
    news = [run.add(Reading(0, None, {}, step_text=text), 0) for text in texts]
    assert news == [True, True, False, False, True]
