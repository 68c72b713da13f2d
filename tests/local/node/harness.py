"""A node to start and stop, and short ways to give it pods and look at them."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import NODES, PODS, SERVICES
from tests.support.waiting import PATIENCE_SECONDS, until

NOTICE = "muster.dev/notice."
TWO_GPUS = """
echo "GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77)"
echo "  MIG 3g.20gb     Device  0: (UUID: MIG-c7384736-a75d-5afc-978f-d2f1294409fd)"
echo "GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-8932f937-d72c-4106-c12f-20bd9faed9f6)"
"""


def container(script, name="main", **fields):
    return {"name": name, "image": "unused", "command": ["sh", "-c", script], **fields}


def python(code, name="main", **fields):
    return container("", name, command=["python", "-c", code], **fields)


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def nvidia_smi(folder, script):
    """A PATH on which that program is this script."""
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def status_of(pod, name="main"):
    kinds = ("initContainerStatuses", "containerStatuses")
    statuses = [each for kind in kinds for each in pod["status"].get(kind, [])]
    return next((each for each in statuses if each["name"] == name), {"state": {}})


def end_of(pod, name="main"):
    return status_of(pod, name)["state"]["terminated"]


def condition(found, kind):
    conditions = found["status"].get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


async def processes_with(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):  # noqa: ASYNC240
        with suppress(OSError):
            if word.encode() in path.read_bytes():
                found.append(path.parent.name)
    return found


class Node:
    def __init__(self, folder, workdir, variables, python=sys.executable):
        self.python = python
        self.folder = folder
        self.workdir = workdir
        self.variables = variables
        self.log = workdir.with_suffix(".log")

    async def start(self):
        async with Client(kubeconfig.load(self.folder / "kubeconfig")) as client:
            stale = await client.get(NODES, None, "local")
            self._spawn()
            self.object = await until(
                lambda: client.get(NODES, None, "local"), lambda node: _is_new(node, stale)
            )
        annotations = self.object["metadata"]["annotations"].items()
        self.notices = {k.removeprefix(NOTICE): v for k, v in annotations if k.startswith(NOTICE)}

    def stop(self, number=signal.SIGTERM):
        self._process.send_signal(number)
        return self._process.wait()

    def _spawn(self):
        inherited = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
        arguments = ["--folder", self.folder, "--workdir", self.workdir]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [self.python, "-m", "muster.local.node", *arguments],
                env={**inherited, **self.variables},
                stdout=log,
                stderr=log,
            )


def _is_new(node, stale):
    if node is None or condition(node, "Ready").get("status") != "True":
        return False
    return stale is None or any(
        node["status"].get(field) != stale["status"].get(field)
        for field in ("conditions", "daemonEndpoints")
    )


class Cluster:
    """One namespace. A pod is called "pod" unless it is given another name."""

    def __init__(self, client, namespace, plane):
        self.client = client
        self.namespace = namespace
        self._plane = plane

    async def create(self, resource, name, **fields):
        body = {**fields, "metadata": {"name": name, **fields.get("metadata", {})}}
        return await self.client.create(resource, self.namespace, body)

    async def start(self, *containers, name="pod", metadata=None, **spec):
        metadata = {"labels": {"name": name}, **(metadata or {})}
        spec = {"containers": containers, "restartPolicy": "Never", **spec}
        return await self.create(PODS, name, metadata=metadata, spec=spec)

    async def service(self, name, selector=None):
        spec = {"clusterIP": "None", "selector": selector or {"name": name}}
        await self.create(SERVICES, name, spec=spec)

    async def output(self, *containers, name="pod", **spec):
        """Run a pod that must succeed, and return what it printed."""
        await self.start(*containers, name=name, **spec)
        return await self.result(name)

    async def result(self, name="pod"):
        pod = await self.finished(name)
        assert pod["status"]["phase"] == "Succeeded", (pod["status"], await self.log(name))
        return await self.log(name)

    async def get(self, name="pod"):
        return await self.client.get(PODS, self.namespace, name)

    async def until(self, holds, name="pod"):
        return await until(lambda: self.get(name), holds)

    async def finished(self, name="pod"):
        return await self.until(lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"), name)

    async def waiting(self, reason, name="pod"):
        """Wait until the main container waits for that reason, and return the message."""

        def why(pod):
            return status_of(pod)["state"].get("waiting", {})

        return why(await self.until(lambda pod: why(pod).get("reason") == reason, name))["message"]

    async def printed(self, text, name="pod", **options):
        async def look():
            with suppress(ApiError):
                return await self.log(name, **options)

        return await until(look, lambda log: text in (log or ""))

    async def log(self, name="pod", container="main", **options):
        path = PODS.path(self.namespace, name, "log")
        query = {"container": container, **options}
        return (await self.client.transport.request("GET", path, query)).decode()

    def follow(self, name="pod"):
        path = PODS.path(self.namespace, name, "log")
        return self.client.transport.stream(path, {"follow": "true"}, PATIENCE_SECONDS)

    async def patch(self, body, name="pod"):
        return await self.client.patch(PODS, self.namespace, name, body)

    async def delete(self, name="pod", grace_seconds=None):
        uid = (await self.get(name))["metadata"]["uid"]
        await self.client.delete(PODS, self.namespace, name, uid=uid, grace_seconds=grace_seconds)

    async def kubectl(self, *arguments):
        """Its output and its errors, together."""
        process = await asyncio.create_subprocess_exec(
            self._plane.programs / "kubectl",
            *("--kubeconfig", self._plane.kubeconfig, "--namespace", self.namespace),
            *("--cache-dir", self._plane.kubeconfig.parent / "kubectl-cache", *arguments),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return (await process.communicate())[0].decode()
