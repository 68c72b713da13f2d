"""The endpoint of a real operator, called with tokens that the real API server has signed."""

import json
import socket
import time
from contextlib import ExitStack, suppress
from functools import partial

import jwt
import pytest

from muster.api.supervision import LONGEST_REPORT
from muster.controller.supervisors import callers, connections
from muster.install.objects import Installation, account, namespaced_rbac
from tests.support.access import write_kubeconfig
from tests.support.channel import RUNNING, SUPERVISING, Call, call, port_of, stopped, token_of
from tests.support.jobs import role, tf_job
from tests.support.kubelet import Kubelet
from tests.support.operators import operator_process
from tests.support.proxy import ALWAYS, Gate, refuse
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.world import name_of

FLAGS = ("--enable-scheme=tfjob", *SUPERVISING)
ANSWERS = "muster_supervisor_requests_total"


def running_pods(api, operator, name="j", supervise=True):
    workers = role(2, "OnFailure", command=["train"])
    api.create(tf_job(name, Worker=workers, supervise=supervise, restartScope="Group"))
    kubelet = Kubelet(lambda pod, new: api.patch("Pod", name_of(pod), {"status": new}, "status"))
    pods = [operator.until(partial(api.get, "Pod", f"{name}-worker-{i}")) for i in range(2)]
    pods = [kubelet.start(pod) for pod in pods]
    operator.until(lambda: api.get("TFJob", name)["status"]["conditions"][-1]["type"] == "Running")
    return pods


def uids(pods):
    return [pod["metadata"]["uid"] for pod in pods]


def connect(port, sent=b""):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
    connection.sendall(sent)
    return connection


def head(token, *lines, have=""):
    first = [f"POST /v1/report?have={have} HTTP/1.1", "Host: o", f"Authorization: Bearer {token}"]
    return "\r\n".join([*first, *lines, "", ""]).encode()


def request(token, have=""):
    body = json.dumps(RUNNING).encode()
    return head(token, f"Content-Length: {len(body)}", have=have) + body


def status_on(connection):
    """The status of the next answer, or None if the operator has closed the connection."""
    with suppress(ConnectionResetError):
        return int(start[9:12]) if (start := connection.recv(4096)) else None


def is_closed(connection):
    connection.setblocking(False)
    try:
        return status_on(connection) is None
    except BlockingIOError:
        return False


def test_a_group_restarts_in_place_with_the_rights_of_one_namespace(api, config, tmp_path):
    installation = Installation(api.namespace, watched=api.namespace)
    for body in [*account(installation), *namespaced_rbac(installation)]:
        api.create(body)
    own = api.request("POST", "ServiceAccount", "muster", {"spec": {}}, "token")["status"]["token"]
    kubeconfig = write_kubeconfig(tmp_path / "config", config, user={"token": own})
    with operator_process(kubeconfig, api.namespace, *FLAGS) as operator:
        pods, port = running_pods(api, operator), port_of(operator)
        first, second = tokens = [token_of(api, pod) for pod in pods]
        assert [call(port, each).order for each in tokens] == ["0.run", "0.run"]
        assert "start.sh" in api.get("ConfigMap", "j-tfjob-supervisor")["data"]

        waiting = Call(port, second, have="0.run")
        failure = stopped(0, code=1, ordered=False)
        assert call(port, first, failure, "0.run").order == "0.stop"
        assert waiting.answer().order == "0.stop"

        waiting = Call(port, first, failure, "0.stop")
        assert call(port, second, stopped(0), "0.stop").order == "1.run"
        assert waiting.answer().order == "1.run"
        assert api.get("TFJob", "j")["status"]["retries"] == 1
        assert uids(api.list("Pod")) == uids(pods)
        assert operator.metric(ANSWERS, code="200") == 6


def test_only_the_token_of_a_supervised_pod_is_answered_and_none_is_logged(start, api, plane):
    with start(*FLAGS, "--log-level=debug") as operator:
        (pod, other), port = running_pods(api, operator), port_of(operator)
        plain = running_pods(api, operator, "plain", supervise=False)[0]
        good = token_of(api, pod)
        claims = jwt.decode(good, options={"verify_signature": False})
        header = jwt.get_unverified_header(good)
        key = (plane.kubeconfig.parent / "pki/service-accounts.key").read_bytes()

        def signed(**changes):
            kept = {name: value for name, value in (claims | changes).items() if value is not None}
            return jwt.encode(kept, key, header["alg"], header)

        def bound_to(**changes):
            bound = claims["kubernetes.io"]
            return signed(**{"kubernetes.io": bound | {"pod": bound["pod"] | changes}})

        unbound = {"spec": {"audiences": claims["aud"]}}
        unbound = api.request("POST", "ServiceAccount", "default", unbound, "token")
        only_key = {"kid": header["kid"]}
        invalid = {
            "absent": "",
            "not a token": "a.b.\xe9",
            "for the API server": token_of(api, pod, "https://kubernetes.default.svc"),
            "bound to no pod": unbound["status"]["token"],
            "expired": signed(exp=time.time() - 120),
            "not yet valid": signed(nbf=time.time() + 3600),
            "never expires": signed(exp=None),
            "altered": token_of(api, other).rpartition(".")[0] + "." + good.rpartition(".")[2],
            "unsigned": jwt.encode(claims, None, "none", only_key),
            "signed with a shared secret": jwt.encode(claims, "s" * 32, "HS256", only_key),
        }
        failure = stopped(0, code=1, ordered=False)
        answers = {why: call(port, token, failure).status for why, token in invalid.items()}
        assert answers == dict.fromkeys(invalid, 401)

        # This pod has the labels and annotations of the job's, but the job does not own it.
        copied = {field: pod["metadata"][field] for field in ("labels", "annotations")}
        copied["labels"] = copied["labels"] | {"training.kubeflow.org/job-name": "absent"}
        stray = api.create(
            {"kind": "Pod", "metadata": {"name": "x", **copied}, "spec": pod["spec"]}
        )
        for token in (token_of(api, plain), token_of(api, stray)):
            eventually(partial(call, port, token, failure), lambda answer: answer.status == 403)
        for token in (bound_to(uid="of-an-earlier-pod"), bound_to(name=name_of(other))):
            assert call(port, token, failure).status == 503

        assert call(port, signed()).order == call(port, good).order == "0.run"
        with connect(port, head(f"{good}\0")) as malformed:
            assert status_on(malformed) == 400
        assert "failures" not in api.get("TFJob", "j")["status"]
        assert operator.warnings == []
        assert not [line for line in operator.lines if good[-20:] in line]


def test_bad_requests_are_refused_and_floods_delay_nobody(start, api):
    with start(*FLAGS) as operator, ExitStack() as stack:
        pods, port = running_pods(api, operator), port_of(operator)
        noisy, quiet = (token_of(api, pod) for pod in pods)

        def opened(sent=b""):
            return stack.enter_context(connect(port, sent))

        slow_body = opened(head(quiet, "Content-Length: 10"))
        bodies = [b"", b"{", b"[]", b'{"state": "\xff"}', b'{"a":' * 9000, {"attempt": 0}]
        bodies += [RUNNING | {"attempt": -1}, RUNNING | {"startedAt": 1e300}]
        assert {call(port, noisy, body).status for body in bodies} == {400}
        assert call(port, noisy, RUNNING | {"addedLater": "x" * 60_000}).order == "0.run"
        assert call(port, noisy, method="PUT").status == 405
        assert call(port, noisy, path="/metrics").status == 404
        assert status_on(opened(head(noisy, f"Content-Length: {LONGEST_REPORT + 1}"))) == 413
        chunk = b"%x\r\n" % (LONGEST_REPORT + 1) + b" " * (LONGEST_REPORT + 1)
        assert status_on(opened(head(noisy, "Transfer-Encoding: chunked") + chunk)) == 413
        assert status_on(opened(head(noisy, *(f"X-{n}: x" for n in range(100))))) == 400

        # Each of a pod's long polls ends the one before it, and the pod has only a few connections.
        polls = [opened(request(noisy, "0.run"))]
        for _ in range(2 * connections.MOST_FOR_A_POD):
            polls.append(opened(request(noisy, "0.run")))
            assert status_on(polls[-2]) == 204
        assert is_closed(polls[0])

        # A new token does not give the pod a new allowance.
        refusal = eventually(lambda: call(port, token_of(api, pods[0])), lambda a: a.status != 200)
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")

        flood = 4 * callers.BURST
        for token in (noisy, "not-a-token"):
            opened(request(token) * flood)
        idle = [opened(b"POST /") for _ in range(connections.MOST_ANONYMOUS_FOR_AN_ADDRESS + 1)]
        assert call(port, quiet).order == "0.run"
        assert is_closed(idle[0])
        assert operator.metric(ANSWERS) < 2 * flood

        assert status_on(slow_body) == 408
        assert status_on(idle[-1]) is None
        assert operator.metric("muster_supervisor_connections_dropped_total") >= len(idle)
        assert operator.warnings == []


def test_a_standby_refuses_and_after_a_failover_finishes_the_restart(start, api):
    flags = (*FLAGS, "--leader-elect", f"--leader-election-namespace={api.namespace}")
    with start(*flags) as leader:
        leader.logged("leading")
        with start(*flags) as standby:
            pods, port = running_pods(api, leader), port_of(standby)
            first, second = (token_of(api, pod) for pod in pods)
            standby.until_ready()
            refusal = call(port, first)
            assert (refusal.status, refusal.headers["Connection"]) == (503, "close")

            failure = stopped(0, code=1, ordered=False)
            assert call(port_of(leader), first, failure, "0.run").order == "0.stop"
            waiting = Call(port_of(leader), first, failure, "0.stop")
            assert leader.stop() == 0
            with pytest.raises(ConnectionError):
                waiting.answer()

            standby.logged("leading")
            assert call(port, second, have="0.run").order == "0.stop"
            waiting = Call(port, first, failure, "0.stop")
            assert call(port, second, stopped(0), "0.stop").order == "1.run"
            assert waiting.answer().order == "1.run"
            assert uids(api.list("Pod")) == uids(pods)


def test_nobody_is_answered_before_the_caches_have_synced(start, start_proxied, proxy, api):
    with start(*FLAGS) as earlier:
        token = token_of(api, running_pods(api, earlier)[0])
    gate = Gate()
    proxy.inject("list", gate.before, when=lambda exchange: exchange.path.endswith("/services"))

    async def let_through():
        gate.open()

    with start_proxied(*SUPERVISING) as operator:
        operator.until(gate.reached.is_set)
        assert call(port_of(operator), token).status == 503
        api.call(let_through())
        operator.until_ready()
        assert call(port_of(operator), token).order == "0.run"


def test_keys_that_cannot_be_read_are_reported_and_leave_it_ready(start_proxied, proxy, api):
    proxy.inject("get", refuse(403), ALWAYS, when=lambda exchange: "jwks" in exchange.path)
    with start_proxied(*SUPERVISING) as operator:
        token = token_of(api, running_pods(api, operator)[0])
        assert call(port_of(operator), token).status == 503
        assert "cannot read /openid/v1/jwks" in operator.warnings[0]
        assert operator.metric("muster_supervisor_keys_failing") == 1
        assert operator.get("/readyz")[0] == 200
