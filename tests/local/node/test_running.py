"""Commands, variables, restarts and the ways in which a pod ends."""

import uuid

import pytest

from muster.kube.resources import CONFIG_MAPS, LEASES, SECRETS
from tests.local.node.harness import (
    TWO_GPUS,
    condition,
    container,
    end_of,
    env,
    nvidia_smi,
    processes_with,
    python,
    status_of,
)
from tests.support.waiting import until

HELD = {"finalizers": ["example.com/hold"]}
POLITE = "trap 'echo bye; exit 0' TERM; echo up; sleep 600 & wait"
DEAF = "trap '' TERM; echo up; sleep 600"
ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}
SHOW_GPUS = 'echo "[${CUDA_VISIBLE_DEVICES-all}]"'


@pytest.fixture(scope="module")
def node_variables(tmp_path_factory):
    return {"PATH": nvidia_smi(tmp_path_factory.mktemp("bin"), TWO_GPUS)}


async def test_the_node_describes_this_machine_and_keeps_a_lease(cluster, node):
    status = node.object["status"]
    assert status["addresses"] == [{"type": "InternalIP", "address": "127.0.0.1"}]
    assert int(status["allocatable"]["cpu"]) >= 1
    assert status["allocatable"]["nvidia.com/gpu"] == "2"
    assert str(node.workdir) in node.notices["images"]
    await until(lambda: cluster.client.get(LEASES, "kube-node-lease", "local"))


async def test_a_pod_runs_in_the_users_python_and_folder(cluster, node):
    code = "import os, pytest; print(pytest.__file__, os.getcwd())"
    output = await cluster.output(python(code, env=env(PATH="/usr/bin:/bin")))
    assert output == f"{pytest.__file__} {node.workdir}\n"


async def test_a_finished_pod_has_a_kubelets_status(cluster):
    await cluster.start(container("true"))
    pod = await cluster.finished()

    assert {c["type"]: (c["status"], c.get("reason")) for c in pod["status"]["conditions"]} == {
        "PodScheduled": ("True", None),
        "PodReadyToStartContainers": ("False", None),
        "Initialized": ("True", "PodCompleted"),
        "ContainersReady": ("False", "PodCompleted"),
        "Ready": ("False", "PodCompleted"),
    }
    end = end_of(pod)
    assert (end["exitCode"], end["reason"]) == (0, "Completed")
    assert pod["status"]["startTime"] <= end["startedAt"] <= end["finishedAt"]
    assert pod["status"]["podIP"]


@pytest.mark.parametrize(("script", "code"), [("exit 3", 3), ("kill -9 $$$$", 137)])
async def test_a_failure_gives_its_exit_code(cluster, script, code):
    await cluster.start(container(script))
    pod = await cluster.finished()
    assert pod["status"]["phase"] == "Failed"
    assert (end_of(pod)["exitCode"], end_of(pod)["reason"]) == (code, "Error")


async def test_variables_come_from_everywhere_and_reach_the_arguments(cluster):
    await cluster.create(CONFIG_MAPS, "settings", data={"RATE": "0.1"})
    await cluster.create(SECRETS, "login", stringData={"token": "s3; `cret`"})
    main = container(
        "",
        command=["printf", "%s\\n"],
        args=["$(MY_RATE)", "$(TOKEN)", "$(NAME)", "$$(NAME)", "$(UNKNOWN)"],
        envFrom=[{"prefix": "MY_", "configMapRef": {"name": "settings"}}],
        env=[
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}},
            {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
    )
    output = await cluster.output(main)
    assert output.splitlines() == ["0.1", "s3; `cret`", "pod", "$(NAME)", "$(UNKNOWN)"]


async def test_a_container_waits_for_its_config_map(cluster):
    await cluster.start(container("echo $A", envFrom=[{"configMapRef": {"name": "late"}}]))
    assert await cluster.waiting("CreateContainerConfigError") == 'configmap "late" not found'

    await cluster.create(CONFIG_MAPS, "late", data={"A": "here"})
    assert await cluster.result() == "here\n"


async def test_a_container_without_a_command_is_told_what_to_do(cluster):
    await cluster.start({"name": "main", "image": "pytorch/pytorch", "args": ["--epochs=1"]})
    assert "has no command" in await cluster.waiting("CreateContainerError")

    await cluster.delete()
    await cluster.until(lambda pod: pod is None)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": ["no-such"]}, 'exec: "no-such": executable file not found in $PATH'),
        ({"command": ["/etc/passwd"]}, "Permission denied"),
        ({"env": env(A="\0")}, "null byte"),
        ({"env": env(A="x" * 200_000)}, "Argument list too long"),
    ],
)
async def test_a_command_that_cannot_start_fails_the_pod(cluster, fields, message):
    await cluster.start(container("true", **fields))
    end = end_of(await cluster.finished())
    assert (end["exitCode"], end["reason"]) == (128, "StartError")
    assert message in end["message"]


async def test_init_containers_run_in_turn_and_sidecars_end_last(cluster, tmp_path):
    diary = tmp_path / "diary"

    def sidecar(name):
        script = (
            f"trap 'echo -{name} >>{diary}; exit' TERM; echo {name} >>{diary}; sleep 600 & wait"
        )
        started = {"exec": {"command": ["sh", "-c", f"until grep {name} {diary}; do :; done"]}}
        return container(script, name, restartPolicy="Always", lifecycle={"postStart": started})

    steps = [sidecar("one"), container(f"echo two >>{diary}", "two"), sidecar("three")]
    await cluster.output(container(f"echo main >>{diary}"), initContainers=steps)
    assert diary.read_text().split() == ["one", "two", "three", "main", "-three", "-one"]


async def test_a_failed_init_container_fails_the_pod(cluster):
    await cluster.start(container("true"), initContainers=[container("exit 2", "prepare")])
    pod = await cluster.finished()
    assert (pod["status"]["phase"], end_of(pod, "prepare")["exitCode"]) == ("Failed", 2)
    assert status_of(pod)["state"] == {"waiting": {"reason": "PodInitializing"}}


async def test_on_failure_restarts_until_success(cluster, tmp_path):
    runs = tmp_path / "runs"
    script = f"echo >>{runs}; wc -l <{runs}; test `wc -l <{runs}` = 3"
    assert await cluster.output(container(script), restartPolicy="OnFailure") == "3\n"

    status = status_of(await cluster.get())
    assert (status["restartCount"], status["lastState"]["terminated"]["exitCode"]) == (2, 1)
    assert await cluster.log(previous="true") == "2\n"


async def test_a_container_that_keeps_ending_backs_off(cluster):
    await cluster.start(container("true"), restartPolicy="Always")
    assert "back-off" in await cluster.waiting("CrashLoopBackOff")
    assert (await cluster.get())["status"]["phase"] == "Running"


async def test_the_log_stands_in_for_a_termination_message(cluster):
    policy = {"terminationMessagePolicy": "FallbackToLogsOnError"}
    await cluster.start(container("seq 100 >&2; exit 1", **policy))
    assert end_of(await cluster.finished())["message"].split() == [str(n) for n in range(21, 101)]


@pytest.mark.usefixtures("isolated")
async def test_a_termination_message_is_read_from_its_file(cluster):
    await cluster.start(container("printf done >/dev/termination-log"))
    assert end_of(await cluster.finished())["message"] == "done"


async def test_a_deadline_set_later_fails_the_pod_and_keeps_its_log(cluster):
    await cluster.start(container(POLITE), activeDeadlineSeconds=600)
    await cluster.printed("up")

    await cluster.patch({"spec": {"activeDeadlineSeconds": 1}})
    status = (await cluster.finished())["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")
    assert await cluster.log() == "up\nbye\n"


async def test_deletion_runs_the_hook_and_reports_the_end_before_letting_go(cluster, tmp_path):
    hook = {"preStop": {"exec": {"command": ["touch", str(tmp_path / "hooked")]}}}
    await cluster.start(container(POLITE, lifecycle=hook), metadata=HELD)
    await cluster.printed("up")

    await cluster.delete()
    pod = await cluster.until(lambda pod: pod["metadata"]["deletionGracePeriodSeconds"] == 0)
    assert (pod["status"]["phase"], end_of(pod)["exitCode"]) == ("Succeeded", 0)
    assert (tmp_path / "hooked").exists()
    assert await cluster.log() == "up\nbye\n"


async def test_a_container_that_ignores_sigterm_is_killed_when_a_shorter_grace_ends(cluster):
    await cluster.start(container(DEAF), metadata=HELD, terminationGracePeriodSeconds=600)
    await cluster.printed("up")

    await cluster.delete()
    await cluster.delete(grace_seconds=1)
    assert end_of(await cluster.finished())["exitCode"] == 137


async def test_a_force_deleted_pod_leaves_no_process_and_no_file(cluster, node):
    mark = uuid.uuid4().hex
    pod = await cluster.start(container(f"setsid sh -c 'sleep 600; : {mark}' & {DEAF}"))
    await cluster.printed("up")

    await cluster.delete(grace_seconds=0)
    await until(lambda: processes_with(mark), lambda found: not found)

    async def files():
        return list(node.folder.glob(f"node/pods/{pod['metadata']['uid']}"))

    await until(files, lambda found: not found)


async def test_readiness_follows_its_probe(cluster, tmp_path):
    probe = {"exec": {"command": ["test", "-e", "$(FLAG)"]}, "periodSeconds": 1}
    main = container(POLITE, readinessProbe=probe, env=env(FLAG=str(tmp_path / "flag")))
    await cluster.start(main)
    pod = await cluster.until(lambda pod: status_of(pod).get("started"))
    assert condition(pod, "Ready")["reason"] == "ContainersNotReady"

    (tmp_path / "flag").touch()
    pod = await cluster.until(lambda pod: condition(pod, "Ready")["status"] == "True")
    assert "reason" not in condition(pod, "Ready")


async def test_a_failed_liveness_probe_ends_the_container(cluster):
    probe = {"exec": {"command": ["false"]}, "failureThreshold": 1}
    await cluster.start(container("sleep 600", livenessProbe=probe))
    assert end_of(await cluster.finished())["exitCode"] == 143


async def test_pods_take_turns_at_the_gpus_and_see_only_their_own(cluster):
    for name, seen in ("first", "[0]"), ("second", "[1]"):
        own = env(CUDA_VISIBLE_DEVICES="0")
        main = container(f"{SHOW_GPUS}; {POLITE}", resources=ONE_GPU, env=own)
        await cluster.start(main, name=name)
        await cluster.printed(seen, name)
    await cluster.start(container(SHOW_GPUS, resources=ONE_GPU), name="third")
    assert await cluster.output(container(SHOW_GPUS), name="modest") == "[]\n"

    await cluster.delete("second", grace_seconds=0)
    assert await cluster.result("third") == "[1]\n"


async def test_a_pod_that_waits_on_the_node_for_a_gpu_can_be_deleted(cluster):
    await cluster.start(container(POLITE, resources={"limits": {"nvidia.com/gpu": 2}}), name="hog")
    await cluster.printed("up", "hog")
    await cluster.start(container("true", resources=ONE_GPU), nodeName="local")
    await cluster.until(lambda pod: "startTime" in pod["status"])

    await cluster.delete()
    await cluster.until(lambda pod: pod is None)
