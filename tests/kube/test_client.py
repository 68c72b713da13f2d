"""Reads and writes, on the real API server."""

import asyncio
import json
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.kube import transport
from muster.kube.client import SKIM_PAGE_SIZE, Client, lines
from muster.kube.decoding import DEEPEST, decode
from muster.kube.discovery import find_resource
from muster.kube.errors import ApiError, KubeError, UnreachableError
from muster.kube.kubeconfig import Cluster
from muster.kube.resources import CONFIG_MAPS, NAMESPACES, NODES
from tests.support.proxy import ALWAYS, Gate, lose_reply, refuse, reply, silence
from tests.support.waiting import until

NOTE = {"metadata": {"name": "a"}}


@pytest.fixture
def pauses(monkeypatch):
    """The transport's pauses between attempts. No time is spent on them."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(transport, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return asked


@pytest.mark.parametrize("name", ["absent", "a?watch=false", "a#b"])
async def test_what_is_not_there_is_none_whatever_its_name(kube, namespace, name):
    await kube.create(CONFIG_MAPS, namespace, NOTE)
    assert await kube.get(CONFIG_MAPS, namespace, name) is None


async def test_a_skim_brings_all_the_metadata_in_small_pages_and_nothing_else(kube, namespace):
    names = [f"note-{number:03}" for number in range(SKIM_PAGE_SIZE + 1)]
    for name in names:
        metadata = {"name": name, "labels": {"sort": "note"}}
        await kube.create(CONFIG_MAPS, namespace, {"metadata": metadata, "data": {"a": "b"}})
    await kube.create(CONFIG_MAPS, namespace, NOTE)

    pages = [page.items async for page in kube.skim(CONFIG_MAPS, namespace, "sort=note")]

    assert list(map(len, pages)) == [SKIM_PAGE_SIZE, 1]
    found = [json.loads(bytes(item)) for page in pages for item in page]
    assert [each["metadata"]["name"] for each in found] == names
    assert not any("data" in each for each in found)


async def test_a_skim_that_finds_nothing_is_one_empty_page(kube, namespace):
    assert [page.items async for page in kube.skim(CONFIG_MAPS, namespace, "sort=note")] == [[]]


async def test_a_skim_that_expires_goes_on_from_where_it_was(
    proxied, proxy, namespace, monkeypatch
):
    monkeypatch.setattr("muster.kube.client.SKIM_PAGE_SIZE", 1)
    for name in "abc":
        await proxied.create(CONFIG_MAPS, namespace, {"metadata": {"name": name}})

    async def expire(exchange):
        told = {"code": 410, "metadata": {"continue": exchange.query["continue"]}}
        return await reply(json.dumps(told), 410)(exchange)

    proxy.inject("list", expire, when=lambda exchange: "continue" in exchange.query)
    items = [item async for page in proxied.skim(CONFIG_MAPS, namespace, "") for item in page.items]

    assert [json.loads(bytes(item))["metadata"]["name"] for item in items] == ["a", "b", "c"]
    assert len(proxy.seen("list")) == 4


async def test_a_write_from_an_old_version_is_a_conflict_and_is_not_sent_again(
    proxied, proxy, namespace
):
    note = await proxied.create(CONFIG_MAPS, namespace, NOTE)
    await proxied.patch(CONFIG_MAPS, namespace, "a", {"data": {"by": "another"}})
    with pytest.raises(ApiError) as refusal:
        await proxied.replace(CONFIG_MAPS, namespace, "a", note)
    assert refusal.value.conflict
    assert len(proxy.seen("put")) == 1


async def test_a_delete_spares_any_other_object_or_version(kube, namespace):
    place = (CONFIG_MAPS, namespace, "a")
    note = (await kube.create(CONFIG_MAPS, namespace, NOTE))["metadata"]
    await kube.patch(*place, {"data": {"edited": "yes"}})
    assert await kube.delete(*place, uid="another") is None
    assert await kube.delete(*place, uid=note["uid"], version=note["resourceVersion"]) is None
    assert await kube.get(*place)
    assert await kube.delete(*place, uid=note["uid"])
    assert await kube.delete(*place, uid=note["uid"]) is None


async def test_a_create_whose_reply_is_lost_has_landed_once(proxied, proxy, namespace):
    proxy.inject("post", lose_reply)
    with pytest.raises(UnreachableError):
        await proxied.create(CONFIG_MAPS, namespace, {"metadata": {"generateName": "a-"}})
    assert len(await proxied.list_all(CONFIG_MAPS, namespace)) == 1


async def test_refusals_say_whether_trying_again_can_help(kube, namespace):
    with pytest.raises(ApiError, match="Invalid value") as wrong:
        await kube.create(CONFIG_MAPS, namespace, {"metadata": {"name": "Not A Name"}})
    assert wrong.value.invalid

    held = {"metadata": {"finalizers": ["muster.dev/test"]}}
    uid = (await kube.patch(NAMESPACES, None, namespace, held))["metadata"]["uid"]
    await kube.delete(NAMESPACES, None, namespace, uid=uid)

    async def causes():
        try:
            await kube.create(CONFIG_MAPS, namespace, NOTE, {"dryRun": "All"})
        except ApiError as error:
            return error.causes

    assert await until(causes) == ("NamespaceTerminating",)


async def test_the_server_says_inside_the_stream_that_a_version_is_too_old(kube, api):
    jobs = api.resources["TFJob"]
    await kube.list_all(jobs, api.namespace)
    with pytest.raises(ApiError, match="too old resource version") as error:
        await anext(kube.watch(jobs, api.namespace, since="1", seconds=60))
    assert error.value.expired


async def test_retry_after_is_honoured_within_reason(proxied, proxy, namespace, pauses):
    proxy.inject("post", refuse(429, retry_after=3))
    proxy.inject("post", refuse(503, retry_after=86400))
    assert await proxied.create(CONFIG_MAPS, namespace, NOTE)
    assert pauses == [3, transport.LONGEST_RETRY_AFTER_SECONDS]


@pytest.mark.parametrize(
    ("code", "retry_after", "attempts"),
    [(429, 1, transport.ATTEMPTS), (500, None, 1), (429, "soon", 1), (403, 1, 1), (401, None, 2)],
)
async def test_attempts_are_bounded(proxied, proxy, pauses, code, retry_after, attempts):
    proxy.inject("get", refuse(code, retry_after), times=ALWAYS)
    with pytest.raises(ApiError) as refusal:
        await proxied.get(NODES, None, "a")
    assert (refusal.value.code, len(proxy.exchanges)) == (code, attempts)


async def test_a_401_after_a_429_still_renews_the_credentials(proxied, proxy, namespace, pauses):
    proxy.inject("post", refuse(429, retry_after=1))
    proxy.inject("post", refuse(401))
    assert await proxied.create(CONFIG_MAPS, namespace, NOTE)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (reply("<h1>Bad\n  Gateway</h1>", 502), "answered 502: <h1>Bad Gateway</h1>"),
        (reply("", 302, {"Location": "/login"}), "answered 302"),
        (reply("<h1>Sign in</h1>"), "is not a Kubernetes API server's"),
    ],
)
async def test_an_answer_from_something_else_is_one_line(proxied, proxy, fault, message):
    proxy.inject("get", fault, times=2)
    with pytest.raises(KubeError, match=message):
        await proxied.get(NODES, None, "a")
    with pytest.raises(KubeError, match=message):
        await find_resource(proxied, "v1", "Node")


async def test_a_silent_server_is_given_up(proxied, proxy):
    proxied.transport.request_seconds = 0.05
    proxy.inject("get", silence)
    with pytest.raises(UnreachableError, match="did not answer in time"):
        await proxied.get(NODES, None, "a")


async def test_a_closed_port_is_named(config):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        async with Client(replace(config, cluster=Cluster(server))) as client:
            with pytest.raises(UnreachableError, match=f"cannot reach {server}"):
                await client.get(NODES, None, "a")


async def test_requests_in_flight_are_bounded_and_watches_do_not_count(proxy, spawn, namespace):
    gate = Gate()
    proxy.inject("get", gate.before, times=ALWAYS)
    async with Client(proxy.config, in_flight=2) as client:
        reads = asyncio.gather(*(client.get(NODES, None, name) for name in "abcde"))
        await until(lambda: len(proxy.seen("get")) >= 2)
        watch = spawn(anext(client.watch(CONFIG_MAPS, namespace, since="0", seconds=60)))
        await until(lambda: proxy.seen("watch"))
        assert len(proxy.seen("get")) == 2
        gate.open()
        assert await reads == [None] * 5
        watch.cancel()


async def test_each_attempt_at_a_write_asks_first_and_reads_do_not(
    proxied, proxy, namespace, pauses
):
    proxied.transport.may_write = lambda: not pauses
    proxy.inject("post", refuse(429, retry_after=1))
    with pytest.raises(KubeError, match="does not hold the lease"):
        await proxied.create(CONFIG_MAPS, namespace, NOTE)
    assert await proxied.list_all(CONFIG_MAPS, namespace) == []


async def test_the_server_says_where_a_kind_is_kept(kube):
    assert await find_resource(kube, "v1", "Node") == NODES
    assert (await find_resource(kube, "kubeflow.org/v1", "TFJob")).plural == "tfjobs"
    for api_version, kind in [("apps/v1", "Scale"), ("a.test/v1", "A"), ("../v1", "Node")]:
        with pytest.raises(KubeError, match=f"the cluster has no kind {kind}"):
            await find_resource(kube, api_version, kind)


@given(st.lists(st.text("a\n").map(str.encode)))
def test_lines_do_not_depend_on_where_chunks_end(chunks):
    async def stream():
        for chunk in chunks:
            yield chunk

    async def read():
        return [line async for line in lines(stream())]

    assert asyncio.run(read()) == b"".join(chunks).splitlines()


@pytest.mark.parametrize("decoy", ["", "]}" * 2000, '\\\\\\"' + "]" * 2000 + "\\\\"])
@pytest.mark.parametrize("depth", [DEEPEST - 1, DEEPEST, 900, 9000])
def test_nesting_is_cut_off_well_short_of_the_recursion_limit(decoy, depth):
    body = f'["{decoy}", {"[" * (depth - 1)}{"]" * (depth - 1)}]'
    text, inner = decode(body.encode(), list)
    levels = 1
    while isinstance(inner, list):
        inner, levels = next(iter(inner), None), levels + 1
    assert (text, levels) == (json.loads(f'"{decoy}"'), DEEPEST - 1)


def test_brackets_in_a_string_are_not_nesting():
    assert decode(json.dumps(["[" * 1000]).encode(), list) == ["[" * 1000]
