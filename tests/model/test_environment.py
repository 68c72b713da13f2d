"""How our variables and the user's share a container."""

import pytest

from muster.model.notices import notices
from tests.support.jobs import ONE_OF_EACH, env, jax_job, pytorch_job, read, rendered, role


def having(replicas=2, **variables):
    return role(replicas, env=[{"name": name, "value": v} for name, v in variables.items()])


def warnings(job):
    return [notice.message for notice in notices(read(job))]


def test_ours_come_first_so_that_the_users_can_refer_to_them():
    told = env(rendered(jax_job(Worker=having(OUT="/out/$(PROCESS_ID)", A="1")))["j-worker-1"])
    assert list(told.items())[-3:] == [
        ("PROCESS_ID", "1"),
        ("OUT", "/out/$(PROCESS_ID)"),
        ("A", "1"),
    ]


def test_ours_win_a_clash_with_one_warning_for_the_whole_job():
    job = pytorch_job(Master=having(1, MASTER_ADDR="localhost"), Worker=having(WORLD_SIZE="9"))
    pods = rendered(job)
    assert env(pods["j-master-0"])["MASTER_ADDR"] == "j-master-0"
    assert env(pods["j-worker-0"])["WORLD_SIZE"] == "3"
    assert warnings(job) == [
        "the operator sets MASTER_ADDR, WORLD_SIZE, so the template's value is ignored"
    ]


@pytest.mark.parametrize(
    ("job", "warned"),
    [
        (jax_job(Worker=having(PYTHONUNBUFFERED="1")), False),
        (pytorch_job(Worker=having(MASTER_ADDR="mine")), False),
        (jax_job(Worker=having(MUSTER_ATTEMPT="0")), False),
        (jax_job(Worker=having(MUSTER_ATTEMPT="0"), restartScope="Group"), True),
        (jax_job(Worker=having(PROCESS_ID="0")), True),
        (jax_job(Worker=having(PROCESS_ID="1")), True),
    ],
)
def test_there_is_a_warning_only_if_some_pod_gets_another_value(job, warned):
    assert bool(warnings(job)) == warned


@pytest.mark.parametrize("kind", ["PyTorchJob", "XGBoostJob", "JAXJob", "PaddleJob", "MXJob"])
def test_sidecars_get_the_variables_and_init_containers_do_not(kind):
    worker = role(sidecars=["proxy"], pod={"initContainers": [{"name": "fetch", "image": "f:1"}]})
    pod = rendered(ONE_OF_EACH[kind](Worker=worker))["j-worker-0"]
    assert env(pod) == env(pod, 1) != {}
    assert not any("env" in each for each in pod["spec"]["initContainers"])
