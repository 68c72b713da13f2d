"""How the supervisor calls the operator."""

from contextlib import closing
from itertools import pairwise

from tests.supervisor.harness import Operator, token_of
from tests.support.waiting import eventually


def test_it_goes_on_after_any_answer_and_tries_a_new_connection_after_a_refusal(
    container, operator
):
    operator.refusals = [(204,), (503,), (401,), (200, b"not JSON"), (429,), (200, b"[]"), (500,)]
    container.start()
    eventually(lambda: len(operator.requests) == 8)
    ports = [each.port for each in operator.requests]
    assert ports[0] == ports[1]
    assert all(before != after for before, after in pairwise(ports[1:]))

    operator.tell("stop", 0)
    operator.until(0, "stopped")


def test_it_reads_its_token_for_each_request(container, operator):
    container.start()
    operator.until(0, "running")
    (container.volume / "token").write_text("renewed\n")
    container.exit(1)
    operator.until(0, "stopped")
    assert (operator.requests[0].token, operator.requests[-1].token) == (
        token_of("pod-1"),
        "renewed",
    )


def test_a_restart_needs_no_new_connection(container, operator):
    container.start().until_printed("working")
    operator.until(0, "running")
    operator.tell("stop", 0)
    operator.until(0, "stopped")
    operator.tell("run", 1)
    answered = [each for each in operator.requests if each.have]
    # A very busy machine may be too slow for that. It then says so first, and connects again.
    were_prompt = [each.report.state for each in answered] == ["stopped", "running"]
    assert (len({each.port for each in operator.requests}) == 1) or not were_prompt


def test_it_ignores_proxy_variables(container, operator):
    with closing(Operator()) as proxy:
        container.variables |= dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], proxy.url)
        container.start()
        eventually(lambda: operator.requests or proxy.requests)
        assert proxy.requests == []
