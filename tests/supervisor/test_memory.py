"""Telling a memory kill from another, with files laid out as each kind of node has them.

tests/cluster has a real memory kill.
"""

import pytest

from muster.supervisor.memory import MemoryKills

V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw,nsdelegate"


def lay_out(folder, cgroup="0::/", root="/", source=V2):
    (folder / "self").mkdir()
    (folder / "self/cgroup").write_text(f"5:cpu:/other\n{cgroup}\n")
    mounts = (
        f"1 0 0:1 / / rw - overlay overlay rw\n2 1 0:2 {root} {folder} ro shared:9 - {source}\n"
    )
    (folder / "self/mountinfo").write_text(mounts)


def count(file, kills):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"oom_kill_disable 0\noom 9\noom_kill {kills}\n")


@pytest.mark.parametrize(
    ("cgroup", "root", "source", "counter"),
    [
        ("0::/", "/", V2, "memory.events"),
        ("0::/pods/a:b", "/", V2, "pods/a:b/memory.events"),
        ("4:memory:/pods/a", "/pods/a", V1, "memory.oom_control"),
        ("4:memory:/pods/a", "/", V1, "pods/a/memory.oom_control"),
    ],
)
def test_only_a_kill_in_this_attempt_counts(tmp_path, cgroup, root, source, counter):
    lay_out(tmp_path, cgroup, root, source)
    count(tmp_path / counter, 2)
    kills = MemoryKills(str(tmp_path))
    assert kills.happened() is False
    count(tmp_path / counter, 3)
    assert kills.happened() is True
    kills.reset()
    assert kills.happened() is False


def test_without_a_cgroups_counter_the_machines_can_only_rule_it_out(tmp_path):
    lay_out(tmp_path)
    assert MemoryKills(str(tmp_path)).happened() is None
    count(tmp_path / "vmstat", 5)
    kills = MemoryKills(str(tmp_path))
    assert kills.happened() is False
    count(tmp_path / "vmstat", 6)
    assert kills.happened() is None


def with_proc(container):
    """Have the supervisor look for the counters in the container's folder."""
    source = container.volume / "memory.py"
    source.write_text(source.read_text().replace('"/proc"', repr(str(container.folder))))


def test_a_memory_kill_is_reported(container, operator):
    with_proc(container)
    lay_out(container.folder)
    count(container.folder / "memory.events", 0)
    container.start("echo oom_kill 1 >memory.events; kill -KILL $$")
    assert operator.until(0, "stopped").exit.reason == "OOMKilled"
    operator.tell("run", 1)
    assert operator.until(1, "stopped").exit.reason == "Error"


def test_if_it_cannot_tell_it_exits_at_once_and_leaves_the_reason_to_the_runtime(container):
    with_proc(container)
    container.start("kill -KILL $$", patience_seconds=1000)
    assert (container.wait(), container.last_words) == (137, (None, ""))
