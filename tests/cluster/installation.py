"""The operator's installation: the Helm release, its pods, and which of them leads."""

import json

from muster.controller.options import LEASE_NAME
from tests.cluster import images
from tests.cluster.harness import run
from tests.cluster.nodes import NODES
from tests.cluster.supplies import REPOSITORY
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.world import name_of

SYSTEM = "muster-system"


def kubectl(*arguments):
    return run("kubectl", f"--namespace={SYSTEM}", *arguments)


def helm_install(*flags):
    """Or upgrade. Returns once the operator's pods are ready."""
    flags = [
        f"--pytorch-init-container-image={images.BASE}",
        f"--mpi-kubectl-delivery-image={images.KUBECTL}",
        *flags,
    ]
    run(
        *("helm", "upgrade", "--install", "muster", REPOSITORY / "deploy/chart"),
        *(f"--namespace={SYSTEM}", "--create-namespace", f"--set=image={images.OPERATOR}"),
        f"--set=args={{{','.join(flags)}}}",
    )
    await_rollout()


def await_rollout():
    kubectl("rollout", "status", "deployment/muster", f"--timeout={PATIENCE_SECONDS}s")


def operators():
    found = kubectl(
        "get", "pods", "--selector=app.kubernetes.io/component=operator", "--output=json"
    )
    return {name_of(pod): pod for pod in json.loads(found)["items"]}


def leader():
    holder = kubectl("get", "lease", LEASE_NAME, "--output=jsonpath={.spec.holderIdentity}")
    return next((name for name in operators() if holder.startswith(name)), None)


def kill_leader():
    """Send SIGKILL to its container, so that it cannot hand the lease over."""
    pod = operators()[eventually(leader)]
    container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    runtime = f"--address={NODES[pod['spec']['nodeName']].runtime}"
    run("ctr", runtime, "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", container)
