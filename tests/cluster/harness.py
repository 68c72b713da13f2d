"""Short ways to use the cluster. Nothing here plays the kubelet."""

import subprocess

from muster.kube.resources import Resource
from tests.cluster import images
from tests.cluster.supplies import REPOSITORY
from tests.support.jobs import role
from tests.support.real import Api
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.support.world import JobHandle, name_of

SYSTEM = "muster-system"
# Process 1 of a container gets only the signals that it has a handler for.
UNTIL_TOLD = (
    "trap 'exit 143' TERM; echo working; until [ -s /tmp/code ]; do sleep 0.2; done; "
    "exit $(cat /tmp/code)"
)
SAVES_AND_LEAVES = UNTIL_TOLD.replace("exit 143", "exit 0")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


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
    patience = f"--timeout={PATIENCE_SECONDS}s"
    run("kubectl", f"--namespace={SYSTEM}", "rollout", "status", "deployment/muster", patience)


def shell(script=UNTIL_TOLD, replicas=1, restart=None, **fields):
    """A role that runs a script. By default it waits for `Cluster.exit`."""
    return role(replicas, restart, image=images.BASE, command=["sh", "-c", script], **fields)


class Cluster(Api):
    def open(self):
        self.resources["Job"] = Resource("batch/v1", "Job", "jobs")
        self.create({"kind": "Namespace", "metadata": {"name": self.namespace}})
        eventually(lambda: self.get("ServiceAccount", "default"))

    def close(self):
        for event in self.list("Event"):  # pytest shows these if the test has failed.
            print(event["involvedObject"]["name"], event["reason"], event["message"])
        self.delete("Namespace", self.namespace)
        super().close()

    def submit(self, manifest):
        stored = self.create(manifest)
        return Job(self, manifest["kind"], name_of(stored), stored["metadata"]["uid"])

    def log(self, pod):
        path = self.resources["Pod"].path(self.namespace, name_of(pod), "log")
        return self.call(self.client.transport.request("GET", path)).decode()

    def until_printed(self, name, text):
        eventually(lambda: self.get("Pod", name)["status"]["phase"] != "Pending")
        eventually(lambda: text in self.log(self.get("Pod", name)))

    def exit(self, pod, code=0):
        # If the container ends before this command has, kubectl fails.
        command = ["exec", name_of(pod), "--", "sh", "-c", f"echo {code} >/tmp/code"]
        done = subprocess.run(["kubectl", f"--namespace={self.namespace}", *command])
        assert done.returncode in (0, 137)

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
        body = eviction | {"metadata": {"name": name_of(pod)}}
        self.request("POST", "Pod", name_of(pod), body, "eviction")


class Job(JobHandle):
    def until_reason(self, reason):
        eventually(lambda: self.status.reason == reason)

    def until_working(self, pods, attempt=None):
        """So many pods run `UNTIL_TOLD`, and have set their handlers."""
        eventually(lambda: len(self.pods(attempt, "Running")) == pods)
        for name in self.pods(attempt, "Running"):
            self.world.until_printed(f"{self.name}-{name}", "working")
        self.until_reason("Running")

    def until_ended(self):
        eventually(lambda: self.status.completion_time)
        return self.state

    def log(self, short_name):
        return self.world.log(self.pod(short_name))
