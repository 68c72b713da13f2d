"""The node goes away and comes back, with namespaces and without."""

import signal
import uuid

import pytest

from tests.local.node.harness import condition, container, end_of, processes_with
from tests.support.waiting import until


@pytest.fixture(scope="module", params=["", "1"], ids=["isolated", "shared"])
def node_variables(request):
    return {"MUSTER_NO_NAMESPACES": request.param}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_running_pods_end_with_the_node_and_do_not_run_again(cluster, node, tmp_path, how):
    mark, runs = uuid.uuid4().hex, tmp_path / "runs"
    daemon = f"(setsid sh -c 'echo up; sleep 600; : {mark}' &)"
    await cluster.start(
        container(f"echo ran >>{runs}; {daemon}; sleep 600"), restartPolicy="Always"
    )
    await cluster.output(container("echo done"), name="finished")
    await cluster.printed("up")
    await cluster.until(lambda pod: pod["status"]["phase"] == "Running")

    assert node.stop(how) == (0 if how == signal.SIGTERM else -how)
    await until(lambda: processes_with(mark), lambda found: not found)
    await cluster.start(container("echo new"), name="meanwhile", nodeName="local")
    await node.start()

    pod = await cluster.finished()
    assert (pod["status"]["phase"], pod["status"]["reason"]) == ("Failed", "Terminated")
    assert condition(pod, "DisruptionTarget")["reason"] == "TerminationByKubelet"
    assert end_of(pod)["exitCode"] == 128 + how
    assert await cluster.result("meanwhile") == "new\n"
    assert (await cluster.log(), await cluster.log("finished")) == ("up\n", "done\n")
    assert runs.read_text() == "ran\n"


async def test_files_beside_a_made_up_folder_survive_a_killed_node(cluster, node, tmp_path):
    if "namespaces" in node.notices:
        pytest.skip("without a mount namespace, no folder is made up")
    main = container("touch model; echo saved; sleep 600", workingDir=str(tmp_path / "results"))
    await cluster.start(main)
    await cluster.printed("saved")

    node.stop(signal.SIGKILL)
    await node.start()
    await cluster.finished()
    assert (tmp_path / "results/model").exists()
