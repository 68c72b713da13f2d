"""The whole operator behind a proxy that goes wrong. Its jobs end as if nothing had."""

import os
import shutil
import signal
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from random import Random

import msgspec
import pytest

from muster.install.crds import crd
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube import client, informer, kubeconfig, pacing
from muster.kube.errors import KubeError
from muster.local.control_plane.commands import API_SERVER
from tests.support.jobs import after, batch_job, jax_job, pytorch_job, role
from tests.support.planes import own_plane
from tests.support.proxy import (
    ALWAYS,
    Gate,
    error_event,
    lose_reply,
    once_landed,
    proxy_for,
    refuse,
    reply,
    reset,
    silence,
)
from tests.support.real import RealWorld
from tests.support.waiting import eventually

KINDS = ("PyTorchJob", "JAXJob", "BatchJob")
FAULTS = {
    "429": refuse(429, retry_after=0),
    "503": refuse(503),
    "504 for a write that landed": once_landed(refuse(504)),
    "a load balancer's page": reply("<html>Bad Gateway</html>", 502),
    "reset": reset,
    "lost reply": lose_reply,
}


@pytest.fixture(autouse=True)
def quick_to_reconnect(monkeypatch):
    monkeypatch.setattr(informer, "backoff", lambda n, **_: pacing.backoff(n, 0.02, 0.5))


@pytest.fixture
def enter(background):
    stack = AsyncExitStack()
    yield lambda context: background(stack.enter_async_context(context))
    background(stack.aclose())


@pytest.fixture
def world(proxy, real):
    """The test, as the user and the kubelet, still has a sound connection."""
    return reconnected(real, proxy.config)


def reconnected(world, config):
    world.config, world.options = config, replace(world.options, kinds=KINDS)
    world.restart_operator()
    return world


def on_its_loop(world, action):
    async def act():
        action()

    world.call(act())


def cut_watches(world, proxy):
    on_its_loop(world, proxy.cut_watches)


def pods_made(proxy):
    return sum(each.path.endswith("/pods") and each.code == 201 for each in proxy.seen("post"))


def start(world, job, *pods):
    world.until(lambda: job.pods(phase="Pending") == list(pods))
    world.run_all(job)


def run_a_chain(world, midway):
    """A group that restarts once, and then a BatchJob that needs one retry. It makes six pods."""
    score = world.submit(batch_job("score", runPolicy={"runAfter": [{"name": "train"}]}))
    train = world.submit(pytorch_job("train", Master=1, Worker=1, restartScope="Group"))
    start(world, train, "master-0", "worker-0")
    midway()
    world.exit(train.pod("worker-0"), code=1)
    start(world, train, "master-0", "worker-0")
    assert score.pods() == []
    world.exit(train.pod("master-0"))
    start(world, score, "0")
    world.exit(score.pod("0"), code=1)
    start(world, score, "0-r1")
    world.exit(score.pod("0-r1"))

    for job in (train, score):
        assert job.state == ("Succeeded", "Completed")
        assert (job.status.retries, job.status.disruptions) == (1, 0)
    assert (score.status.succeeded, score.status.failed) == (1, 1)
    assert world.tracked_pods() == []


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_jobs_end_right_when_one_request_in_four_goes_wrong(world, proxy, fault):
    random = Random(0)
    proxy.inject("*", fault, ALWAYS, when=lambda _: random.random() < 0.25)
    run_a_chain(world, midway=lambda: cut_watches(world, proxy))
    assert pods_made(proxy) == 6


def test_an_operator_that_starts_in_an_outage_waits_it_out(world, proxy):
    with world.operator_down():
        job = world.submit(after("j"))
        proxy.inject("*", refuse(503))
        proxy.inject("list", reset, times=4)
        proxy.inject("watch", refuse(429), times=4)
    assert job.pods() == ["0"]


def test_a_watch_that_stays_open_and_says_nothing_is_given_up(world, proxy, monkeypatch):
    monkeypatch.setitem(informer.Informer.__init__.__kwdefaults__, "watch_seconds", 1)
    monkeypatch.setattr(client, "WATCH_SLACK_SECONDS", 0.5)
    hushed = []

    async def hush(exchange):
        hushed.append(exchange)
        await silence(exchange)

    with world.operator_down():
        proxy.inject("watch", hush, when=lambda each: each.path.endswith("/jaxjobs"))
    eventually(lambda: hushed)

    job = world.submit(jax_job(Worker=2))
    assert job.pods() == ["worker-0", "worker-1"]


def test_a_create_that_lands_and_is_never_answered_is_not_repeated(world, proxy):
    world._own_client.transport.request_seconds = 1.5
    proxy.inject("post", once_landed(silence), when=lambda each: each.path.endswith("/pods"))
    job = world.submit(jax_job(Worker=2))
    start(world, job, "worker-0", "worker-1")
    world.exit(job.pod("worker-0"), job.pod("worker-1"))
    assert (job.state, job.status.disruptions) == (("Succeeded", "Completed"), 0)


def test_what_happened_to_pods_before_a_410_is_picked_up(world, proxy):
    job = world.submit(jax_job(Worker=role(2, "OnFailure")))
    world.run_all(job)
    finished, deleted = job.pod("worker-0"), job.pod("worker-1")

    gate = Gate()

    async def expire(exchange):
        await gate.wait()
        return await error_event(410)(exchange)

    with world.one_step():
        proxy.inject("watch", expire, when=lambda each: each.path.endswith("/pods"))
        cut_watches(world, proxy)
        eventually(gate.reached.is_set)
        world.exit(finished)
        world.delete_pod(deleted, force=True)
        on_its_loop(world, gate.open)
    assert job.counts["Worker"] == {"succeeded": 1}
    assert job.status.disruptions == 1
    assert job.uids()["worker-0"] == finished["metadata"]["uid"]
    assert job.uids()["worker-1"] != deleted["metadata"]["uid"]


def test_work_carries_on_when_the_token_is_replaced_and_the_old_one_refused(world, proxy, tmp_path):
    token = tmp_path / "token"
    token.write_text("first")
    user = msgspec.structs.replace(proxy.config.user, token_file=str(token))
    reconnected(world, replace(proxy.config, user=user))
    refused = []

    def is_stale(exchange):
        stale = exchange.request.headers["Authorization"] != "Bearer second"
        refused.append(stale)
        return stale

    def rotate():
        token.write_text("second")
        proxy.inject("*", refuse(401), ALWAYS, when=is_stale)
        cut_watches(world, proxy)

    run_a_chain(world, midway=rotate)
    assert any(refused)
    assert pods_made(proxy) == 6


def start_parts(plane, world, *names):
    def is_back():
        with suppress(KubeError):
            return world.call(world.client.transport.request("GET", "/readyz"))

    for name in names:
        plane.components.start(plane.components[name].component)
    eventually(is_back)


def test_jobs_end_right_across_a_crash_of_the_api_server(background, enter, tmp_path):
    own = enter(own_plane(tmp_path, [crd(CUSTOM_RESOURCES[name]) for name in KINDS]))
    proxy, config = enter(proxy_for(own)), kubeconfig.load(own.kubeconfig)

    def crash():
        start_parts(own, world, API_SERVER)

    with closing(RealWorld(background, config, "default")) as world:
        run_a_chain(reconnected(world, proxy.config), midway=crash)
    assert pods_made(proxy) == 6


@pytest.mark.parametrize("catches_up", [False, True], ids=["still behind", "caught up unseen"])
def test_the_operator_follows_an_etcd_that_is_restored(background, enter, tmp_path, catches_up):
    own = enter(own_plane(tmp_path, [crd(CUSTOM_RESOURCES[name]) for name in KINDS]))
    proxy, config = enter(proxy_for(own)), kubeconfig.load(own.kubeconfig)
    data, snapshot = tmp_path / "etcd", tmp_path / "snapshot"

    def advance(revisions):
        for number in range(revisions):
            world.patch("ServiceAccount", "default", {"metadata": {"labels": {"n": str(number)}}})

    with closing(RealWorld(background, config, "default")) as world:
        reconnected(world, proxy.config)
        waiting = world.submit(after("waiting", "kept"))
        kept = world.submit(pytorch_job("kept", Master=1))
        world.run_all(kept)
        os.kill(own.components["etcd"].pid, signal.SIGSTOP)
        shutil.copytree(data, snapshot)
        os.kill(own.components["etcd"].pid, signal.SIGCONT)

        advance(300)
        world.hold_termination(kept.pod("master-0"))
        world.delete_pod(kept.pod("master-0"))
        world.submit(after("forgotten"))

        if catches_up:
            proxy.inject("*", refuse(503), ALWAYS)
        for name in (API_SERVER, "etcd"):
            own.components[name].stop()
        shutil.rmtree(data)
        snapshot.rename(data)
        start_parts(own, world, "etcd", API_SERVER)
        with world.one_step():
            new = world.submit(jax_job("new", Worker=1))
            world.exit(kept.pod("master-0"))
            advance(400 if catches_up else 0)
            proxy.heal()
            eventually(lambda: new.pods() and waiting.pods())
        assert (kept.state, kept.status.disruptions) == (("Succeeded", "Completed"), 0)
