"""A world with no I/O: the production operator works on a store in memory, and the clock jumps."""

import asyncio
import atexit
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from muster.api.objects import StoredJob
from muster.api.settings import Settings
from muster.controller.cache.relist import REPLAY_SECONDS
from muster.kube.errors import ApiError
from muster.plan.actions import Event
from tests.support.memory_api import kind_at, respond, watch_event, watch_line
from tests.support.paper_operator import PaperOperator
from tests.support.store import Store, has_ended
from tests.support.timeline import Timeline
from tests.support.world import World, name_of

# All worlds share one event loop, so a test that makes thousands of them need not close each.
_loop = Timeline()
atexit.register(_loop.close)


class SavedLog(NamedTuple):
    pod: str
    keep: set
    """The keys that the job's ConfigMap of logs had after this one was saved."""


class OperatorCrashError(Exception):
    pass


class PaperWorld(World):
    namespace = "paper"

    def __init__(self):
        super().__init__()
        self.frozen_time = datetime(2030, 1, 1, tzinfo=UTC)
        self.settings = Settings()
        self.store = Store(self.namespace, self.now)
        self.quota = None
        self.admit_pod = None
        """Changes each pod on its way to the store, as a webhook would."""
        self.saved_logs = []
        self.last_line = self.frozen_time
        """When each container last logged, None for an empty log, or "unreadable"."""
        self.last_lines = {}
        """The same by pod and container, for the logs that differ from the others."""
        self.output = {}
        """What `prints` has put into each pod's log, by the pod's UID."""
        self.logs_searched = []
        """The name of the pod for each time that the operator has read a log to find an error."""
        self.crash_after = None
        """The operator dies after this many more writes, status writes aside, and restarts."""
        self.operator = None
        self._events = {}
        self.start_operator()

    def close(self):
        self.stop_operator()

    def __deepcopy__(self, memo):
        """The copy has the same cluster and a new operator: a running one cannot be copied."""
        twin = memo[id(self)] = PaperWorld.__new__(PaperWorld)
        state = {name: v for name, v in vars(self).items() if name not in ("store", "operator")}
        vars(twin).update(deepcopy(state, memo), store=self.store.fork(twin.now), operator=None)
        twin.start_operator()
        return twin

    # Storage

    def create(self, body):
        return _copy(self.store.create("user", _copy(body)))

    def get(self, kind, name):
        return _copy(self.store.get(kind, name))

    def list(self, kind):
        return _copy(self.store.list(kind))

    def patch(self, kind, name, changes, subresource=""):
        self.store.patch("user", kind, name, _copy(changes))

    def delete(self, kind, name, grace=None):
        self.store.delete("user", kind, name, grace=grace)
        self.store.collect_garbage()

    def learn(self, resources):
        """The store takes objects of any kind."""

    def show_again(self, earlier):
        """Show the operator this earlier version of an object, as a cache that lags would."""
        self.store.restore("user", _copy(earlier))
        self.settle()

    def schedule(self, pod, node):
        self.patch("Pod", name_of(pod), {"spec": {"nodeName": node}})

    def node_name(self, node):
        return node

    def set_node_ready(self, node, ready, since, message=""):
        self.get("Node", node) or self.create({"kind": "Node", "metadata": {"name": node}})
        condition = {"type": "Ready", "status": "True" if ready else "Unknown"}
        status = {"conditions": [condition | {"lastTransitionTime": since, "message": message}]}
        self.patch("Node", node, {"status": status})

    def set_quota(self, pods):
        if self.quota is None:
            self.create({"kind": "ResourceQuota", "metadata": {"name": "team"}})
        self.quota = pods
        self.settle()

    def prints(self, pod, text, ago=0):
        time = self.frozen_time - timedelta(seconds=ago)
        lines = self.output.setdefault(pod["metadata"]["uid"], [])
        lines += (f"{time:%Y-%m-%dT%H:%M:%S.%fZ} {line}\n" for line in text.splitlines())

    def live_pods(self):
        return sum(not has_ended(pod) for pod in self.store.list("Pod"))

    def _update_quota(self):
        if self.quota is not None:
            status = {"hard": {"pods": str(self.quota)}, "used": {"pods": str(self.live_pods())}}
            self.patch("ResourceQuota", "team", {"status": status})

    def events(self, job):
        return self._events.get(job.uid, {})

    # Time

    def now(self):
        return self.frozen_time

    def pass_time(self, seconds):
        """The operator reconciles only at the times that it asked for."""
        end = self.frozen_time + timedelta(seconds=seconds)
        while (wake_time := self._wake_time()) and wake_time <= end:
            self._advance_to(wake_time)
        self.frozen_time = end

    def jump_clock(self, seconds):
        """Unlike `pass_time`, this does not stop at each timer, so they all fire late."""
        self._advance_to(self.frozen_time + timedelta(seconds=seconds))

    def until(self, condition):
        self.settle()
        for _ in range(1000):
            if result := condition():
                return result
            assert self._wake_time(), "the operator has set no timer, so this will never happen"
            self._advance_to(self._wake_time())
        raise AssertionError("it did not happen")

    def _wake_time(self):
        times = [*self.operator.wake_times.values()] if self.operator else []
        times.append(self.kueue and self.kueue.runner.wake_time)
        return min(filter(None, times), default=None)

    def _advance_to(self, time):
        self.frozen_time = max(time, self.frozen_time)
        self.settle()

    # The operator

    def configure(self, **settings):
        self.settings = Settings(**settings)
        self.restart_operator()

    def start_operator(self):
        self.stop_operator()
        transport = _Transport(self)
        self.operator = PaperOperator(transport, self.store, self.settings, self.now, self._record)
        _loop.run_until_complete(self.operator.start())

    def stop_operator(self):
        if self.operator:
            _loop.run_until_complete(self.operator.stop())
        self.operator = None

    def let_operator_finish(self):
        version = None
        while self.operator and version != self.store.version:
            self._update_quota()
            try:
                _loop.run_until_complete(self.operator.work_until_idle())
                version = self.store.version
            except OperatorCrashError:
                self.start_operator()
            self._update_quota()
            self.store.collect_garbage()

    def plan_for(self, stored):
        """Return what would be decided about this version of a job, given the current pods."""
        job = msgspec.json.decode(msgspec.json.encode(stored), type=StoredJob)
        return _loop.run_until_complete(self.operator.plan_for(stored["kind"], job))

    def _record(self, subject, reason, message, warning=False):
        events = self._events.setdefault(subject.uid, {})
        events.setdefault(reason, []).append(Event(reason, message, warning))


class _Transport:
    """Stands in for one operator's HTTP transport. It also plays admission and the pods' logs."""

    def __init__(self, world):
        self._world, self._store = world, world.store
        self._crashed = False
        self._log_read_from = None

    async def request(self, method, path, query=None, body=None, content_type="", accept=""):
        sent = msgspec.json.decode(body) if body else {}
        self._crash_if_due(is_action=method != "GET" and not path.endswith("/status"))
        if method == "POST" and sent["kind"] == "Pod":
            self._admit(sent)
        response = respond(self._store, method, path, query or {}, sent, content_type)
        if self._log_read_from and sent.get("kind") == "ConfigMap":
            self._world.saved_logs.append(SavedLog(self._log_read_from, set(sent["data"])))
            self._log_read_from = None
        return response

    def stream(self, path, query, seconds):
        return self._log(path, query) if path.endswith("/log") else self._watch(path, query)

    def _crash_if_due(self, is_action):
        world = self._world
        if is_action and not self._crashed and world.crash_after is not None:
            self._crashed = world.crash_after == 0
            world.crash_after = None if self._crashed else world.crash_after - 1
        if self._crashed:
            raise OperatorCrashError

    def _admit(self, pod):
        if self._world.admit_pod:
            self._world.admit_pod(pod)
        quota = self._world.quota
        if quota is not None and (used := self._world.live_pods()) >= quota:
            figures = f"requested: pods=1, used: pods={used}, limited: pods={quota}"
            raise ApiError(403, "Forbidden", f"exceeded quota: team, {figures}")

    async def _log(self, path, query):
        pod = path.split("/")[-2]
        last_line = self._world.last_lines.get((pod, query["container"]), self._world.last_line)
        if last_line == "unreadable":
            raise ApiError(500, "InternalError")
        if "timestamps" not in query:
            self._log_read_from = pod
            yield f"the last words of {query['container']}\n".encode() if last_line else b""
        elif query["tailLines"] != "1":
            self._world.logs_searched.append(pod)
            uid = self._store.get("Pod", pod)["metadata"]["uid"]
            yield "".join(self._world.output.get(uid, ())).encode()
        elif last_line:
            yield f"{last_line.isoformat()} a line\n".encode()

    async def _watch(self, path, query):
        kind, changes = kind_at(path), asyncio.Queue()
        for change in self._store.history[int(query["resourceVersion"]) - 1 :]:
            changes.put_nowait(change)
        self._store.listeners.append(changes.put_nowait)
        try:
            while True:
                if changes.empty() and query["timeoutSeconds"] == REPLAY_SECONDS:
                    return
                change = await changes.get()
                if change.kind == kind and (event := watch_event(change, query)):
                    yield watch_line(*event)
        finally:
            self._store.listeners.remove(changes.put_nowait)


def _copy(value):
    return msgspec.json.decode(msgspec.json.encode(value))
