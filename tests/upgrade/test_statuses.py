"""This version reads every field of every status that release 0.1.0 wrote."""

import msgspec
import pytest

from muster.api.objects import StoredJob
from muster.api.settings import Settings
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.schedule import read_schedule
from muster.model.reading import read_job
from tests.support.world import name_of
from tests.upgrade.recording import NAMES, read

JOBS = [
    pytest.param(each, id=f"{name}-{name_of(each)}")
    for name in NAMES
    for each in read(name)["objects"]
    if each["kind"].endswith("Job") and "status" in each
]


def leaves(value, path=()):
    """Each value with its path, except empty ones, which mean the same as a missing field."""
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, part in parts for leaf in leaves(part, (*path, key))}
    return {(path, value)} if value else set()


@pytest.mark.parametrize("recorded", JOBS)
def test_a_status_is_decoded_whole(recorded):
    stored = msgspec.json.decode(msgspec.json.encode(recorded), type=StoredJob)
    if recorded["kind"] == "ScheduledJob":
        status = read_schedule(stored).status
    else:
        status = read_job(KINDS[recorded["kind"]], stored, Settings()).status

    assert leaves(recorded["status"]) - leaves(msgspec.to_builtins(status)) == set()
