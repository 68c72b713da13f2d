"""A dependency in another cluster: two real API servers, one of which goes down."""

from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace

from muster.install.crds import crd
from muster.kinds.batch import BATCH
from muster.kube import kubeconfig
from muster.kube.resources import CRDS
from muster.local.control_plane import control_plane
from tests.support.jobs import after
from tests.support.real import Api
from tests.support.waiting import eventually


@contextmanager
def other_cluster(background, folder, namespace):
    stack = AsyncExitStack()
    starting = control_plane(
        folder, scheduler=False, objects=[(CRDS, crd(BATCH))], controllers=["namespace"]
    )
    plane = background(stack.enter_async_context(starting))
    api = Api(background, kubeconfig.load(plane.kubeconfig), namespace)
    try:
        yield api
    finally:
        api.close()
        background(stack.aclose())


def test_a_cluster_that_is_down_is_waited_for_and_holds_up_nothing(real, background, tmp_path):
    with other_cluster(background, tmp_path, real.namespace) as eu:
        eu.create({"kind": "Namespace", "metadata": {"name": real.namespace}})
        eu.create(after("ingest"))
        real.options = replace(real.options, remote_clusters={"eu": eu.config})
        real.restart_operator()
        job = real.submit(after("train", {"name": "ingest", "cluster": "eu"}))
        real.until(lambda: job.status.message == "waiting for BatchJob/ingest in cluster eu")

    real.until(lambda: "cluster eu: cannot reach" in job.status.message)
    real.restart_operator()
    assert real.submit(after("unrelated")).pods() == ["0"]
    assert job.state == ("Created", "WaitingForDependency")

    with other_cluster(background, tmp_path, real.namespace) as eu:
        done = {"conditions": [{"type": "Succeeded", "status": "True"}]}
        eu.patch("BatchJob", "ingest", {"status": done}, "status")
        assert eventually(job.pods) == ["0"]
