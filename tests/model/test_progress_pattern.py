"""`progressPattern` is checked without being run, and reaches the supervisor as text."""

import pytest

from muster.local.node.pods.environment import expand
from muster.model.validation import problems
from tests.plan.supervision.jobs import trainer
from tests.support.jobs import read, rendered
from tests.support.supervised_world import ENDPOINT

STEP = r"(?P<step>\d+)"


@pytest.mark.parametrize(
    ("pattern", "complaint"),
    [
        (STEP + "(", "is not a usable Python regular expression: 'missing ), unterminated"),
        (STEP + "(?<=a+)", "a look-behind must have a fixed width"),
        (STEP + "((x?){999}){999}", "must repeat more than 10,000 times"),
        (STEP + "x{99999999999}", "the repetition number is too large"),
        (STEP + "é" * 600, "has 1,213 bytes; the limit is 1,024"),
        (STEP + "\0", "has a NUL character"),
        (STEP + "".join(f"(?P<m{n}>.)" for n in range(16)), "has 16 metrics besides loss"),
        ("(" * 500 + STEP + ")" * 500, "is nested too deeply"),
        (r"step (\d+)", "must have a group named step"),
    ],
    ids=lambda each: ascii(each[:30]),
)
def test_a_pattern_that_cannot_work_is_refused(pattern, complaint):
    (problem,) = problems(read(trainer(progressPattern=pattern)))
    assert str(problem).startswith("spec.runPolicy.progressPattern ")
    assert complaint in str(problem)


def test_a_pattern_needs_a_supervisor():
    (problem,) = problems(read(trainer(progressPattern=STEP, supervise=False)))
    assert "needs runPolicy.supervise: true" in str(problem)


def test_the_kubelet_expands_nothing_in_a_pattern():
    job = trainer(progressPattern=(pattern := rf"(?<=a)[[x] $(RANK) $$ {STEP}$"))
    assert problems(read(job)) == []
    pod, *_ = rendered(job, **ENDPOINT).values()
    words = [expand(word, {"RANK": "0"}) for word in pod["spec"]["containers"][0]["command"]]
    assert f"--progress-pattern={pattern}" in words
