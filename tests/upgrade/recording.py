"""Loads the jobs and pods that an earlier release stored into a test's namespace.

The API server assigns UIDs and deletion times itself, and each test has a namespace of its own.
So three things are rewritten wherever they appear, and nothing else is: the namespace's name,
each UID, and each time, which moves by the age of the recording.
"""

import json
import re
from datetime import datetime
from pathlib import Path

from tests.support.world import JobHandle, name_of

FORMAT_1 = Path(__file__).parent / "format1"
NAMES = sorted(path.stem for path in FORMAT_1.glob("jobs/*.json"))

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SET_BY_THE_SERVER = {
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "resourceVersion",
    "uid",
}


def read(name):
    return json.loads((FORMAT_1 / "jobs" / f"{name}.json").read_text())


def load(real, name, *, move_times=True):
    """Stop the operator, create a recording's objects, and freeze the clock at its moment.

    The test fails if the API server does not keep an object whole, as when a CRD lacks a field.
    """
    real.stop_operator()
    recording = read(name)
    moment = datetime.fromisoformat(recording["time"])
    text = json.dumps(recording["objects"]).replace(recording["namespace"], real.namespace)
    if move_times:
        age = real.now().replace(microsecond=0) - moment.replace(microsecond=0)
        text = _TIME.sub(lambda time: (datetime.fromisoformat(time[0]) + age).isoformat(), text)
        moment += age
    real.frozen_time = moment

    # Owners come first in a recording. A status can name any object, so statuses are written last.
    objects, uids = json.loads(text), {}
    for each in objects:
        body = _without_server_fields(_with_uids(each, uids))
        body.pop("status", None)
        uids[each["metadata"]["uid"]] = real.create(body)["metadata"]["uid"]
    for each in _with_uids(objects, uids):
        _restore(real, each)


def upgrade(real, name, *, move_times=True, keeps_pods=True):
    """Load a recording, and let this version's operator react to it.

    The test fails if the operator ends or replaces a running pod, unless `keeps_pods` is false.
    A pod that was stopping goes on stopping until the test calls `finish_termination`.
    """
    load(real, name, move_times=move_times)
    before = _running_pods(real)
    real.start_operator()
    real.settle()
    assert not keeps_pods or _running_pods(real) == before


def handle(world, kind, name="j"):
    return JobHandle(world, kind, name, world.get(kind, name)["metadata"]["uid"])


def _running_pods(real):
    return {
        pod["metadata"]["uid"]: (pod["spec"], pod["metadata"].get("deletionTimestamp"))
        for pod in real.list("Pod")
        if pod["status"]["phase"] == "Running"
    }


def _restore(real, recorded):
    kind, name, metadata = recorded["kind"], name_of(recorded), recorded["metadata"]
    if "status" in recorded:
        real.patch(kind, name, {"status": recorded["status"]}, "status")
    stored = real.get(kind, name)
    assert _without_server_fields(stored) == _without_server_fields(recorded)
    if "deletionTimestamp" in metadata:
        real.hold_termination(stored)
        real.delete(kind, name, grace=metadata["deletionGracePeriodSeconds"])


def _with_uids(value, uids):
    return json.loads(_UID.sub(lambda uid: uids.get(uid[0], uid[0]), json.dumps(value)))


def _without_server_fields(stored):
    ignored = _SET_BY_THE_SERVER | {"managedFields"}
    metadata = {key: value for key, value in stored["metadata"].items() if key not in ignored}
    return stored | {"metadata": metadata}
