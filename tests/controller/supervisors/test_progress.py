"""Progress through the endpoint of a real operator."""

import time

from tests.controller.supervisors.test_endpoint import FLAGS, running_pods
from tests.support.access import write_kubeconfig
from tests.support.channel import RUNNING, Call, call, port_of, token_of
from tests.support.operators import operator_process


def test_a_sample_is_checked_and_reaches_the_status(api, config, tmp_path):
    def report(**fields):
        sample = {"attempt": 0, "run": 1, "time": time.time(), "step": 5, "total": 20, "pace": 2}
        return RUNNING | {"progress": sample | fields}

    kubeconfig = write_kubeconfig(tmp_path / "config", config)
    with operator_process(kubeconfig, api.namespace, *FLAGS) as operator:
        token, port = token_of(api, running_pods(api, operator)[0]), port_of(operator)
        too_many = {f"m{n}": "1" for n in range(17)}
        for metrics in (too_many, {"loss": "1" * 25}, {"loss": "\x1b[2J"}, {"a\n": "1"}):
            assert call(port, token, report(metrics=metrics)).status == 400

        # The poll ends as soon as this pod is chosen to speak for its job.
        assert Call(port, token, report(metrics={"loss": "1"}), "0.run").answer().status == 204
        progress = operator.until(lambda: api.get("TFJob", "j")["status"].get("progress"))
        assert (
            progress.items() >= {"percent": 25, "etaSeconds": 30, "metrics": {"loss": "1"}}.items()
        )
        assert call(port, token, report(count=1) | {"last": True}, "0.run").status == 204
