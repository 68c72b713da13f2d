"""The operator as a real process: logs, signals, probes and rights."""

import json
import signal
import socket

import pytest

from muster.controller.cache.discovery import LEAVE_OUT
from tests.support.access import grant, new_token, write_kubeconfig
from tests.support.channel import SUPERVISING
from tests.support.jobs import ONE_OF_EACH, after, kubernetes_job, scheduled_job, tf_job
from tests.support.operators import far_from_a_tick, make_a_tick_due, operator_process
from tests.support.proxy import ALWAYS, Gate, refuse, silence

TF_ONLY = "--enable-scheme=tfjob"


@pytest.fixture
def taken_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder


def names(api, kind):
    return sorted(each["metadata"]["name"] for each in api.list(kind))


def test_it_runs_a_job_logs_its_name_and_stops_cleanly(start, api):
    with start() as operator:
        api.create(tf_job("mnist", Worker=2))
        operator.until(lambda: len(api.list("Pod")) == 2 == len(api.list("Service")))
        line = operator.logged('"job": "mnist"')
        assert operator.stop() == 0
        assert operator.warnings == []
        assert operator.logs[-1]["event"] == "stopped"
    assert (line["kind"], line["namespace"], line["level"]) == ("TFJob", api.namespace, "info")
    assert line["timestamp"].endswith("Z")


def test_it_loads_nothing_of_the_terminal_or_the_local_cluster(start, api, tmp_path):
    script = (
        "import atexit, json, sys; from muster.cli.main import main;"
        "atexit.register(lambda: print(json.dumps([n for n, m in sys.modules.items() if m])));"
        "main()"
    )
    (tmp_path / "policy").write_text("backoffLimit: 1")
    flags = f"--default-run-policy={tmp_path / 'policy'}", *SUPERVISING
    with start(*flags, start=("-c", script)) as operator:
        api.create(tf_job(Worker=1))
        operator.until(lambda: api.list("Pod"))
        assert operator.stop(signal.SIGINT) == 0
        modules = set(json.loads(operator.lines[-1]))
    assert "muster.controller.loop" in modules
    assert not modules & {"rich", "muster.local", "rattler", "pyroute2", "cryptography"}


def test_a_stop_waits_for_the_reconcile_that_is_under_way(start_proxied, proxy, api, background):
    gate = Gate()
    proxy.inject("put", gate.before)
    with start_proxied() as operator:
        api.create(tf_job(Worker=1))
        operator.until(gate.reached.is_set)
        operator.process.terminate()
        operator.logged("stopping")

        async def let_through():
            gate.open()

        background(let_through())
        assert operator.exit_status() == 0
    assert names(api, "Pod") == ["j-worker-0"]
    assert "SuccessfulCreatePod" in [event["reason"] for event in api.list("Event")]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_with_no_server_it_is_alive_but_not_ready_and_stops_cleanly(
    config, namespace, tmp_path, taken_port, number
):
    nowhere = {"server": f"https://127.0.0.1:{taken_port.getsockname()[1]}"}
    kubeconfig = write_kubeconfig(tmp_path / "config", config, cluster=nowhere)
    with operator_process(kubeconfig, namespace, "--leader-elect") as operator:
        operator.logged("cannot reach")
        assert (operator.get("/healthz")[0], operator.get("/readyz")[0]) == (200, 503)
        assert operator.stop(number) == 0
        assert operator.logs[-1]["event"] == "stopped"


def test_it_is_not_ready_while_a_list_hangs_and_stops_cleanly(start_proxied, proxy):
    proxy.inject("list", silence, when=lambda exchange: exchange.path.endswith("/services"))
    with start_proxied() as operator:
        operator.until(lambda: any(each.path.endswith("/services") for each in proxy.exchanges))
        assert operator.get("/readyz")[0] == 503
        assert operator.stop() == 0


def test_the_probes_port_gives_no_metrics_and_a_bad_request_no_stray_line(start):
    with start(TF_ONLY, "--metrics-bind-address=0") as operator:
        operator.until_ready()
        assert operator.get("/metrics")[0] == 404
        with socket.create_connection(("127.0.0.1", operator.logged("listening")["port"])) as bad:
            bad.sendall(b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n")
            assert b" 400 " in bad.recv(100)
        assert operator.stop() == 0
        assert all("level" in line for line in operator.logs)


def test_a_port_in_use_is_one_line(start, taken_port):
    taken_port.listen()
    address = f"127.0.0.1:{taken_port.getsockname()[1]}"
    with start(f"--health-probe-bind-address={address}", "--metrics-bind-address=0") as operator:
        assert operator.exit_status() == 1
        (line,) = operator.lines
    assert line.lower().startswith(f"muster: cannot listen on {address}: address already in use;")


def test_credentials_that_will_not_load_are_one_line(config, namespace, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "config", config, user={"tokenFile": "absent"})
    with operator_process(kubeconfig, namespace) as operator:
        assert operator.exit_status() == 2
        (line,) = operator.lines
    assert str(tmp_path / "absent") in line


def test_rights_in_one_namespace_are_enough_to_start_every_kind(api, config, tmp_path):
    token, user = new_token(api, "muster")
    jobs = [api.resources[kind].plural for kind in ONE_OF_EACH]
    owned = ["pods", "services", "configmaps", "serviceaccounts"]
    owned += ["roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io"]
    batch = ["batchjobs.muster.dev", "scheduledjobs.muster.dev", "jobs.batch"]
    rights = {
        **{f"{plural}.kubeflow.org": "get list watch create patch delete" for plural in jobs},
        **{f"{plural}/status.kubeflow.org": "update" for plural in jobs},
        **dict.fromkeys(owned, "get list watch create patch delete"),
        "horizontalpodautoscalers.autoscaling": "get list watch create patch delete",
        **dict.fromkeys(batch, "get list watch create patch delete"),
        "batchjobs/status.muster.dev": "update",
        "scheduledjobs/status.muster.dev": "update",
        "pods/exec": "create",
        "resourcequotas": "list watch",
        "events": "create patch",
        "leases.coordination.k8s.io": "get watch create update",
    }
    grant(api, user, rights)
    kubeconfig = tmp_path / "config"
    write_kubeconfig(kubeconfig, config, user={"token": token}, namespace=api.namespace)
    with operator_process(kubeconfig, api.namespace, "--leader-elect") as operator:
        for kind, job in ONE_OF_EACH.items():
            api.create(job(name=kind.lower()))
        expected = {kind.lower() for kind in ONE_OF_EACH}
        operator.until(lambda: {name.split("-")[0] for name in names(api, "Pod")} == expected)
        operator.until(lambda: len(api.list("RoleBinding")) == 2 and api.list("Event"))

        steps = kubernetes_job("first", completions=0), after("then", "first")
        api.create(scheduled_job(*steps, schedule=far_from_a_tick()))
        make_a_tick_due(api)
        operator.until(lambda: any("-then-" in name for name in names(api, "Pod")))
        assert operator.stop() == 0
        assert operator.warnings == ["no right to read nodes, so nodeLostSeconds has no effect"]
    assert not [event for event in api.list("Event") if event["type"] == "Warning"]


def test_a_kind_whose_extra_resources_are_forbidden_holds_up_no_other(start_proxied, proxy, api):
    proxy.inject("*", refuse(403), ALWAYS, when=lambda each: each.path.endswith("/roles"))
    with start_proxied("--enable-scheme=mpijob") as operator:
        operator.until_ready()
        api.create(tf_job(Worker=1))
        operator.until(lambda: api.list("Pod"))
        assert operator.warnings == [
            f"skipping MPIJob: injected 403; grant that right, or, {LEAVE_OUT}"
        ]
