"""What a supervisor says about how long its command has been quiet, and what the log shows."""

import time

from tests.support.waiting import eventually

PRINTS_WHAT_IT_IS_TOLD = 'while :; do read -r text <code; printf "$text"; done'


def prints(container, operator, text):
    """Return whether the supervisor takes this text for a sign of life."""
    eventually(lambda: operator.quiet().seconds > 0.1)
    before = time.monotonic()
    container.exit(text)
    container.until_printed(text.strip("\\rn"))
    return lambda: operator.quiet().seconds <= time.monotonic() - before


def test_a_bar_is_a_sign_of_life_and_its_line_is_ended_now_and_then(container, operator):
    source = container.volume / "output.py"
    source.write_text(source.read_text().replace("_REDRAW_SECONDS = 5", "_REDRAW_SECONDS = 0.1"))
    container.start(PRINTS_WHAT_IT_IS_TOLD)
    eventually(prints(container, operator, r"\rfirst"))
    eventually(lambda: (container.folder / "log").read_bytes() == b"\rfirst\n")

    eventually(prints(container, operator, "unfinished"))
    eventually(lambda: operator.quiet().seconds > 0.2)
    assert container.log.endswith("unfinished")
    assert not operator.quiet().counts_steps


def test_with_a_pattern_only_a_new_step_is_one(container, operator):
    container.start(PRINTS_WHAT_IT_IS_TOLD, progress_pattern=r"step (?P<step>\d+)")
    eventually(prints(container, operator, r"step 1\n"))
    assert not prints(container, operator, r"the monitor runs\n")()
    assert operator.quiet().counts_steps
