"""An API server's storage for one namespace, in memory, with a history of every change."""

from dataclasses import dataclass
from datetime import timedelta

from muster.kube.errors import ApiError

GRACE_SECONDS = 30
CLUSTER_SCOPED = (
    "Node",
    "PriorityClass",
    "WorkloadPriorityClass",
    "ResourceFlavor",
    "ClusterQueue",
)


@dataclass(frozen=True)
class Change:
    version: int
    time: float
    actor: str
    kind: str
    old: dict | None
    new: dict | None

    @property
    def latest(self):
        return self.new or self.old


class Store:
    """No stored object is ever changed in place, so the history can share them."""

    def __init__(self, namespace, now, time=lambda: 0):
        """`now` gives the time of day for timestamps, and `time` the seconds for the history."""
        self.history = []
        self.listeners = []
        self.installed = set()
        """The resources that an add-on, such as Kueue, has brought."""
        self.webhook = lambda actor, old, new: new
        """Returns an object as it is to be stored, or refuses the write."""
        self._namespace, self._now, self._time = namespace, now, time
        self._objects = {}

    def fork(self, now):
        """Return an independent store with the same objects and history."""
        twin = Store(self._namespace, now)
        twin.history, twin._objects = list(self.history), dict(self._objects)
        return twin

    @property
    def version(self):
        return len(self.history) + 1

    def get(self, kind, name):
        return self._objects.get((kind, name))

    def list(self, *kinds):
        return [self._objects[key] for key in sorted(k for k in self._objects if k[0] in kinds)]

    def create(self, actor, body, dry_run=False):
        kind, metadata = body["kind"], body["metadata"]
        if "name" not in metadata:
            body = merge(body, {"metadata": {"name": f"{metadata['generateName']}{self.version}"}})
        body = self.webhook(actor, None, body)
        if self.get(kind, name_of(body)):
            raise ApiError(409, "AlreadyExists")
        given = {
            "namespace": self._namespace if kind not in CLUSTER_SCOPED else "",
            "uid": f"uid-{self.version + 1}",
            "generation": 1,
            "creationTimestamp": self._timestamp(),
        }
        new = merge(body, {"metadata": given})
        if kind == "Pod":
            new["status"] = {"phase": "Pending"}
        return new if dry_run else self._commit(actor, None, new)

    def replace(self, actor, kind, name, body, subresource=""):
        old = self._expect(kind, name, body["metadata"])
        return self._update(actor, old, old | {"status": body["status"]} if subresource else body)

    def patch(self, actor, kind, name, changes, strategic=False):
        old = self._expect(kind, name, changes.get("metadata", {}))
        if strategic:
            changes = changes | {
                "metadata": _with_whole_lists(old["metadata"], changes["metadata"])
            }
        return self._update(actor, old, merge(old, changes))

    def delete(self, actor, kind, name, preconditions=None, grace=None):
        old = self._expect(kind, name, preconditions or {})
        if kind != "Pod" and not finalizers(old):
            self._commit(actor, old, None)
            return {"kind": "Status", "status": "Success"}
        on_a_node = kind == "Pod" and old["spec"].get("nodeName") and not has_ended(old)
        grace = GRACE_SECONDS if on_a_node and grace is None else 0
        if grace < old["metadata"].get("deletionGracePeriodSeconds", GRACE_SECONDS + 1):
            marks = {
                "deletionTimestamp": self._timestamp(ahead=grace),
                "deletionGracePeriodSeconds": grace,
            }
            old = self._commit(actor, old, merge(old, {"metadata": marks}))
        if _is_free_to_go(old):
            self._commit(actor, old, None)
        return old

    def restore(self, actor, earlier):
        """Store an earlier state of an object as its latest version, without any check."""
        self._commit(actor, self.get(earlier["kind"], name_of(earlier)), earlier)

    def collect_garbage(self):
        owners = {None, *map(uid_of, self._objects.values())}
        for (kind, name), found in list(self._objects.items()):
            if owner_of(found) not in owners and not is_deleting(found):
                self.delete("collector", kind, name)

    def _expect(self, kind, name, preconditions):
        if not (found := self.get(kind, name)):
            raise ApiError(404, "NotFound")
        for field in ("uid", "resourceVersion"):
            if preconditions.get(field) not in (None, found["metadata"][field]):
                raise ApiError(409, "Conflict")
        return found

    def _update(self, actor, old, new):
        new = self.webhook(actor, old, new)
        if new["metadata"].get("finalizers") == []:  # The API server omits an empty list.
            new = merge(new, {"metadata": {"finalizers": None}})
        if is_deleting(old) and set(finalizers(new)) - set(finalizers(old)):
            raise ApiError(422, "Invalid", "no new finalizers can be added")
        if _is_free_to_go(new):
            self._commit(actor, old, None)
            return new  # This is never stored, so it has the version from before the write.
        if new.get("spec") != old.get("spec"):
            new = merge(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._commit(actor, old, new)

    def _commit(self, actor, old, new):
        version, key = self.version + 1, ((new or old)["kind"], name_of(new or old))
        if new:
            new = self._objects[key] = at_version(new, version)
        else:
            del self._objects[key]
        self.history.append(Change(version, self._time(), actor, key[0], old, new))
        for listener in self.listeners:
            listener(self.history[-1])
        return new

    def _timestamp(self, ahead=0):
        return f"{self._now() + timedelta(seconds=ahead):%Y-%m-%dT%H:%M:%SZ}"


def merge(stored, changes):
    """Apply a JSON merge patch."""
    if not isinstance(changes, dict):
        return changes
    merged = dict(stored) if isinstance(stored, dict) else {}
    for key, value in changes.items():
        merged[key] = merge(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}


def _with_whole_lists(stored, changes):
    """A strategic merge adds to these lists, where a plain one replaces them."""
    whole = dict(changes)
    removed = whole.pop("$deleteFromPrimitiveList/finalizers", [])
    for field in ("finalizers", "ownerReferences"):
        before = stored.get(field, [])
        added = [each for each in changes.get(field, []) if each not in before]
        whole[field] = [each for each in before + added if each not in removed] or None
    return whole


def _is_free_to_go(found):
    return found["metadata"].get("deletionGracePeriodSeconds") == 0 and not finalizers(found)


def at_version(found, version):
    return found | {"metadata": found["metadata"] | {"resourceVersion": str(version)}}


def name_of(found):
    return found["metadata"]["name"]


def uid_of(found):
    return found["metadata"]["uid"]


def owner_of(found):
    return next((each["uid"] for each in found["metadata"].get("ownerReferences", [])), None)


def controller_of(found):
    owners = found["metadata"].get("ownerReferences", [])
    return next((each for each in owners if each.get("controller")), {})


def label(found, key):
    return found["metadata"].get("labels", {}).get(key)


def finalizers(found):
    return found["metadata"].get("finalizers", [])


def is_deleting(found):
    return "deletionTimestamp" in found["metadata"]


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")
