"""A followed log, over connections that drop."""

import asyncio

import msgspec
import pytest

from muster.api.pods import Pod
from muster.client import streaming
from muster.kube.errors import ApiError, UnreachableError

A, B, C, D = (
    f"2030-01-01T00:00:0{time}Z {text}\n".encode()
    for time, text in (("0.1", "a"), ("0.25", "b"), ("0.25", "c"), ("1", "d"))
)
DROP = UnreachableError("connection reset")


def pod(uid="u", restarts=0):
    containers = [{"name": "main", "restartCount": restarts}]
    return {"metadata": {"name": "p", "uid": uid}, "status": {"containerStatuses": containers}}


class Server:
    """Gives each answer in turn. The run is over once the last has been given."""

    def __init__(self, *answers, now=None):
        self.answers, self.now, self.queries = list(answers), now or pod(), []
        self.run = streaming.RunLog(self, msgspec.convert(pod(), Pod), "main", 0, tail=5)

    async def get(self, *_):
        return self.now

    async def log(self, namespace, name, query):
        self.queries.append(query)
        for part in self.answers.pop(0) if self.answers else ():
            if isinstance(part, Exception):
                raise part
            yield part
        if not self.answers:
            self.run.over.set()

    async def heard(self):
        return "".join([line async for line in self.run.read(0)])


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(streaming, "FIRST_PAUSE_SECONDS", 0)


@pytest.mark.parametrize("end", [[DROP], [ApiError(500)], []], ids=["reset", "error", "clean"])
async def test_each_line_comes_once(end):
    server = Server([A, B, *end], [A, DROP], [A, B, C, D])
    assert await server.heard() == "abcd"
    assert [each.get("tailLines") for each in server.queries] == ["5", None, None, None]


async def test_last_words_after_a_stream_was_closed_are_not_lost(monkeypatch):
    monkeypatch.setattr(streaming, "FIRST_PAUSE_SECONDS", 30)
    server = Server([A], [A, B])
    asyncio.get_running_loop().call_soon(server.run.over.set)
    assert await server.heard() == "ab"


async def test_a_run_that_ended_meanwhile_is_read_to_its_end():
    server = Server([A, DROP], [A, B], now=pod(restarts=1))
    assert (await server.heard(), server.queries[-1]["previous"]) == ("ab", "true")


async def test_the_next_pod_of_the_name_is_not_taken_for_this_one():
    assert await Server([A, DROP], [D], now=pod("another")).heard() == "a"


async def test_a_refusal_is_final():
    assert await Server([ApiError(403)], [A]).heard() == ""
