"""A world of one namespace on the real API server, with the real operator in a thread."""

import asyncio
import json
import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import uvloop
from msgspec import structs

from muster.api.settings import Settings
from muster.controller.operator import Operator
from muster.controller.options import Options
from muster.controller.resources import owned_resources, pod_groups
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.resources import EVENTS, NAMESPACES, NODES, Resource
from muster.plan.actions import Event
from tests.support.store import controller_of
from tests.support.waiting import eventually
from tests.support.world import World, name_of

OPERATOR = "system:serviceaccount:muster-system:muster"
"""The operator's user has the ClusterRole that Muster ships, and no other permissions."""
RESOURCES = {
    resource.kind: resource
    for kind in CUSTOM_RESOURCES.values()
    for resource in [job_resource(kind), *owned_resources(kind, Settings()), EVENTS, NODES]
} | {
    "ResourceQuota": Resource("v1", "ResourceQuota", "resourcequotas"),
    "Namespace": NAMESPACES,
}


class Background:
    """An event loop in a thread, so that tests can be plain functions."""

    def __init__(self):
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __call__(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Api:
    """Plain calls to the API server, in one namespace."""

    def __init__(self, background, config, namespace):
        self.call, self.config, self.namespace = background, config, namespace
        self.client = self.call(connect(config))
        self.resources = dict(RESOURCES)
        self.created = set()
        """The kinds of which the test has made an object."""

    def close(self):
        self.call(self.client.transport.close())

    def learn(self, resources):
        """Make more resources known to the methods below, by kind."""
        self.resources |= resources

    def create(self, body):
        self.created.add(body["kind"])
        return self.call(self.client.create(self.resources[body["kind"]], self.namespace, body))

    def get(self, kind, name):
        return self.call(self.client.get(self.resources[kind], self.namespace, name))

    def list(self, kind):
        return self.call(self.client.list_all(self.resources[kind], self.namespace))

    def patch(self, kind, name, changes, subresource=""):
        resource = self.resources[kind]
        return self.call(self.client.patch(resource, self.namespace, name, changes, subresource))

    def delete(self, kind, name, grace=None):
        if found := self.get(kind, name):
            place, uid = (self.resources[kind], self.namespace, name), found["metadata"]["uid"]
            self.call(self.client.delete(*place, uid=uid, grace_seconds=grace))

    def request(self, method, kind, name, body, subresource=""):
        path = self.resources[kind].path(self.namespace, name, subresource)
        return self.call(self.client._call(method, path, body))


async def connect(config):
    return Client(config)


class RealWorld(Api, World):
    def __init__(self, background, config, namespace, definitions=None):
        """`definitions` caches CRDs across tests, since they are slow to read and never change."""
        Api.__init__(self, background, config, namespace)
        self._definitions = definitions
        World.__init__(self)
        self.options = Options(namespace=namespace)
        self.operator = None
        self.frozen_time = None
        """If set, the operator and the kubelet take this for the current time."""
        self.writes = []
        """The method and path of each write that an operator has sent, events aside."""
        self.intercept = None
        """If set, this handles each request, given its method, path and a function to send it."""
        self.admit_pod = None
        """If set, this changes each pod on its way to the server, as a webhook would."""
        self.start_operator()

    def close(self):
        self.stop_operator()
        super().close()

    def schedule(self, pod, node):
        if not self.get("Pod", name_of(pod))["spec"].get("nodeName"):
            binding = {"metadata": {"name": name_of(pod)}, "target": {"name": self.node_name(node)}}
            self.request("POST", "Pod", name_of(pod), binding, "binding")

    def node_name(self, node):
        return f"{self.namespace}-{node}"

    def set_node_ready(self, node, ready, since, message=""):
        name = self.node_name(node)
        self.get("Node", name) or self.create({"kind": "Node", "metadata": {"name": name}})
        condition = {"type": "Ready", "status": "True" if ready else "Unknown"}
        status = {"conditions": [condition | {"lastTransitionTime": since, "message": message}]}
        self.patch("Node", name, {"status": status}, "status")
        if self.operator:
            eventually(lambda: (name in self.operator.nodes.unready) != ready)

    def set_quota(self, pods=None, **spec):
        spec |= {"hard": {"pods": str(pods)}}
        if self.get("ResourceQuota", "team"):
            self.patch("ResourceQuota", "team", {"spec": spec})
        else:
            self.create({"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec})
        eventually(lambda: self.get("ResourceQuota", "team")["status"].get("hard") == spec["hard"])

    def events(self, job):
        return {
            each["reason"]: [Event(each["reason"], each["message"], each["type"] == "Warning")]
            * each.get("count", 1)
            for each in self.list("Event")
            if each["involvedObject"]["uid"] == job.uid
        }

    def now(self):
        return self.frozen_time or datetime.now(UTC)

    def until(self, condition):
        def holds():
            self.settle()
            return condition()

        result = eventually(holds)
        self.settle()
        return result

    def configure(self, **settings):
        self.options = replace(self.options, settings=Settings(**settings))
        self.resources["PodGroup"] = pod_groups(self.options.settings)
        self.restart_operator()

    def start_operator(self):
        self.call(self._start())
        eventually(self.operator.is_ready)

    def stop_operator(self):
        """Stop the operator as SIGKILL would, without letting it finish anything."""
        if self.operator:
            self.call(self._kill())

    async def _start(self):
        user = structs.replace(self.config.user, acts_as=OPERATOR)
        self._own_client = Client(replace(self.config, user=user))
        plain_request = self._own_client.transport.request

        async def request(method, path, *rest, **named):
            send = partial(plain_request, **named)
            if self.admit_pod and method == "POST" and path.endswith("/pods"):
                self.admit_pod(pod := json.loads(rest[1]))
                rest = (rest[0], json.dumps(pod).encode(), *rest[2:])
            if method != "GET" and "/events" not in path:
                self.writes.append((method, path))
            if self._definitions is not None and "/customresourcedefinitions/" in path:
                if path not in self._definitions:
                    self._definitions[path] = await send(method, path, *rest)
                return self._definitions[path]
            if self.intercept:
                return await self.intercept(method, path, lambda: send(method, path, *rest))
            return await send(method, path, *rest)

        self._own_client.transport.request = request
        self.operator = operator = Operator(self._own_client, self.options, self.now)
        self._tasks = [
            asyncio.create_task(run())
            for run in (operator.watch, operator.work, operator.recorder.run)
        ]

    async def _kill(self):
        tasks, self.operator = [*self._tasks, *self.operator.loop._in_progress], None
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self._own_client.transport.close()

    def let_operator_finish(self):
        if self.operator:
            eventually(lambda: self.call(self._is_idle()))

    async def _is_idle(self):
        """True if the operator's caches are up to date and its work queue is empty."""
        if not self._is_queue_empty():
            return False
        cache = self.operator.cache
        jobs = {kind for kind in cache.served if any(cache.informers[kind])}
        for kind in (
            {"Pod", "Service", "PodGroup", "Workload"} | jobs | self.created
        ) & self._watched():
            informer = cache.informers[kind]
            selector = informer.labels
            live = await self.client.list_all(informer.resource, self.namespace, selector)
            if kind == "Workload":  # The cache keeps only those that belong to jobs.
                live = [each for each in live if controller_of(each).get("kind") in KINDS]
            versions = {name_of(each): each["metadata"]["resourceVersion"] for each in live}
            if versions != {o.metadata.name: o.metadata.resource_version for o in informer}:
                return False
        for scope, watch in list(self.operator.dependencies.watches.active.items()):
            if not scope.cluster and not watch.has_answered:
                return False
        return self._is_queue_empty()

    def _watched(self):
        # These caches keep only some of the objects that match, so a list would not agree.
        filtered = {"ConfigMap", "ServiceAccount", "Role", "RoleBinding", "HorizontalPodAutoscaler"}
        if not self.operator.workloads.api_version:
            filtered.add("Workload")
        return self.operator.cache.informers.keys() - filtered

    def _is_queue_empty(self):
        queue, soon = self.operator.queue, asyncio.get_running_loop().time() + 0.05
        busy = queue._due or queue._working or queue._failures
        return not busy and all(timer.when() > soon for timer in queue._timers.values())
