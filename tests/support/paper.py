"""A world with no I/O: `plan`'s output is applied to dictionaries, and the clock jumps."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from muster.api.labels import FINALIZER
from muster.api.objects import Object, OwnedObject, StoredJob
from muster.api.pods import Pod
from muster.api.settings import Settings
from muster.controller.cache.nodes import SHUTTING_DOWN
from muster.controller.keys import key_of
from muster.controller.reconciler import ObjectKey
from muster.controller.reconcilers.killing_events import Event, summarise
from muster.kinds.registry import KINDS
from muster.model.reading import read_job
from muster.plan import actions as do
from muster.plan.observed import CreateError, LogActivity, Observed
from muster.plan.reconcile import plan
from tests.support.world import World, name_of


class PaperWorld(World):
    namespace = "paper"

    def __init__(self):
        super().__init__()
        self.settings = Settings()
        self.saved_logs = []
        self.last_line = None
        """When a pod last logged, or "unreadable"."""
        self.crash_after = None
        """The operator dies after this many more writes, and a new one starts."""
        self._now = datetime(2030, 1, 1, tzinfo=UTC)
        self._objects, self._events, self._unready = {}, {}, {}
        self._shutting_down = set()
        self._quota = None
        self._uids = itertools.count()
        self.start_operator()

    # Storage

    def create(self, body):
        stored = _copy(body)
        stored["metadata"] |= {"namespace": self.namespace, "uid": f"uid-{next(self._uids)}"}
        if body["kind"] == "Pod":
            stored["status"] = {"phase": "Pending"}
        assert (body["kind"], name_of(body)) not in self._objects, "the name is taken"
        self._objects[body["kind"], name_of(body)] = stored
        return _copy(stored)

    def get(self, kind, name):
        return _copy(self._objects.get((kind, name)))

    def list(self, kind):
        return [_copy(each) for each in self._objects.values() if each["kind"] == kind]

    def patch(self, kind, name, changes, subresource=""):
        stored = self._objects[kind, name] = merge(self._objects[kind, name], _copy(changes))
        metadata = stored["metadata"]
        if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            del self._objects[kind, name]
            for each in list(self._objects.values()):
                if any(
                    o["uid"] == metadata["uid"] for o in each["metadata"].get("ownerReferences", [])
                ):
                    self.delete(each["kind"], name_of(each))

    def delete(self, kind, name, grace=None):
        stored = self._objects[kind, name]
        phase, node = stored.get("status", {}).get("phase"), stored.get("spec", {}).get("nodeName")
        grace = 30 if grace is None and node and phase in ("Pending", "Running") else 0
        if grace < stored["metadata"].get("deletionGracePeriodSeconds", 31):
            marks = {
                "deletionTimestamp": self.timestamp(-grace),
                "deletionGracePeriodSeconds": grace,
            }
            self.patch(kind, name, {"metadata": marks})

    def show_again(self, earlier):
        """A cache that lags shows the operator this version of an object."""
        self._objects[earlier["kind"], name_of(earlier)] = _copy(earlier)
        self.settle()

    def schedule(self, pod, node):
        self.patch("Pod", name_of(pod), {"spec": {"nodeName": node}})

    def node_name(self, node):
        return node

    def set_node_ready(self, node, ready, since, message=""):
        self._shutting_down = {node} if message == SHUTTING_DOWN else set()
        self._unready.pop(node, None)
        if not ready:
            self._unready[node] = datetime.fromisoformat(since)

    def set_quota(self, pods):
        self._quota = pods

    def events(self, job):
        return self._events.get(job.uid, {})

    # Time

    def now(self):
        return self._now

    def pass_time(self, seconds):
        """The operator looks again only at the times that it asked for."""
        end = self._now + timedelta(seconds=seconds)
        while self._wake_time and self._wake_time <= end:
            self._now = self._wake_time
            self.settle()
        self._now = end

    def until(self, condition):
        for _ in range(1000):
            if result := condition():
                return result
            assert self._wake_time, "the operator has set no timer, so this will never happen"
            self._now = self._wake_time
            self.settle()
        raise AssertionError("it did not happen")

    # The operator

    def configure(self, **settings):
        self.settings = Settings(**settings)

    def stop_operator(self):
        self._up, self._wake_time = False, None

    def start_operator(self):
        self._up, self._wake_time = True, None
        self._refusals, self._hearings = {}, {}

    def let_operator_finish(self):
        for _ in range(200 if self._up else 0):
            plans = [self._pass(key) for key in self._keys()]
            if not any(each.status or each.actions for each in plans):
                self._wake_time = min(filter(None, (p.wake_time for p in plans)), default=None)
                return
        assert not self._up, f"the writes never stop: {plans}"

    def _keys(self):
        jobs = {
            ObjectKey(kind, self.namespace, name) for kind, name in self._objects if kind in KINDS
        }
        return sorted(jobs | {key_of(_view(pod)) for pod in self.list("Pod")} - {None})

    def plan_for(self, stored):
        """What would be decided about this version of a job, beside today's pods."""
        return self._plan(ObjectKey(stored["kind"], self.namespace, name_of(stored)), stored)

    def _plan(self, key, stored):
        pods, objects = [], {}
        job = stored and read_job(KINDS[key.kind], _decode(stored, StoredJob), self.settings)
        for ref, each in self._objects.items():
            if isinstance(view := _view(each), Pod) and key_of(view) == key:
                pods.append(view)
            elif ref[0] not in KINDS and (key_of(view) == key or ref[1].startswith(key.name)):
                objects[ref] = view
        seen = Observed(
            [pod for pod in pods if not pod.finalized],
            objects,
            unready_nodes=self._unready,
            nodes_shutting_down=self._shutting_down,
            create_error=self._refusals.get(key),
            log_activity=self._hearings.get(key),
            finalized={pod.metadata.name: pod for pod in pods if pod.finalized},
        )
        decided = plan(job, seen, self._now)
        if decided.needs_killing_events:
            events = summarise(_decode(self.list("Event"), list[Event]))
            decided = plan(job, replace(seen, killing_events=events), self._now)
        return decided

    def _pass(self, key):
        stored = self._objects.get((key.kind, key.name))
        decided = self._plan(key, stored)
        if decided.status:
            stored["status"] = _copy(decided.status.to_json())
        for event in decided.events:
            self._events.setdefault(stored["metadata"]["uid"], {}).setdefault(
                event.reason, []
            ).append(event)
        for action in sorted(
            decided.actions, key=lambda each: isinstance(each, do.RemoveFinalizer)
        ):
            if self.crash_after == 0:
                self.crash_after = None
                self.start_operator()
                break
            self.crash_after = self.crash_after and self.crash_after - 1
            if self._carry_out(key, action) == "refused":
                break
        return decided

    def _carry_out(self, key, action):
        match action:
            case do.Create(body):
                return self._admit(key, action) or self.create(body)
            case do.Update(kind, target, fields):
                self.patch(kind, target.name, fields)
            case do.AddMetadata(kind, target, additions):
                self.patch(kind, target.name, {"metadata": additions})
            case do.RemoveFinalizer(target):
                others = [name for name in target.finalizers if name != FINALIZER]
                self.patch("Pod", target.name, {"metadata": {"finalizers": others or None}})
            case do.Stop(target):
                self.patch("Pod", target.name, {"spec": {"activeDeadlineSeconds": 1}})
            case do.Delete(kind, target, force) if (kind, target.name) in self._objects:
                self.delete(kind, target.name, 0 if force else None)
            case do.DeleteJob():
                self.delete(key.kind, key.name)
            case do.SaveLog():
                self.saved_logs.append(action)
            case do.CheckLogs():
                readable = self.last_line != "unreadable"
                self._hearings[key] = LogActivity(
                    self._now, self.last_line if readable else None, readable
                )
        return None

    def _admit(self, key, action):
        before = self._refusals.get(key)
        live = [pod for pod in self.list("Pod") if not _view(pod).ended]
        if action.ref[0] == "Pod" and self._quota is not None and len(live) >= self._quota:
            message = "exceeded quota: team, requested: pods=1"
            self._refusals[key] = CreateError(
                action.ref, message, self._now, before.times + 1 if before else 1
            )
            return "refused"
        if before and before.ref == action.ref:
            del self._refusals[key]
        return None


def _view(stored):
    shapes = {"Pod": Pod, "Service": Object}
    return _decode(stored, shapes.get(stored["kind"], OwnedObject))


def _decode(value, shape):
    return msgspec.json.decode(msgspec.json.encode(value), type=shape)


def _copy(value):
    return _decode(value, object)


def merge(stored, changes):
    if not isinstance(changes, dict):
        return changes
    merged = dict(stored) if isinstance(stored, dict) else {}
    for key, value in changes.items():
        merged[key] = merge(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}
