"""What a story can do to a simulation. A number picks among whatever is there at the time."""

from muster.api import labels
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from tests.support.store import has_ended, is_deleting, name_of

# To the operator. None of these may change how a job ends.


def lag(sim, who, kind, seconds, drop):
    kinds = ["Pod", "Pod", *sim.kinds, "Service"]
    getattr(sim.operators, who).wire.hold(kinds[kind % len(kinds)], seconds, drop)


def crash(sim, seconds, cold):
    sim.operators.crash(seconds, cold)


def fail_reads(sim, count):
    sim.operators.failing_reads = count


def disturb_writes(sim, *faults):
    """The next writes meet these faults. None stands for one that goes well."""
    sim.operators.faults.extendleft(reversed(faults))


def jump_clocks(sim, seconds):
    sim.timeline.jumped += seconds


def skew_clock(sim, seconds):
    sim.operators.skew = seconds


# To pods and nodes


def strike(sim, which, mishap):
    for pod in _pick(_live_pods(sim), which):
        sim.nodes.strike(pod, mishap)


def force_delete(sim, which):
    for pod in _pick(sim.store.list("Pod"), which):
        sim.store.delete("user", "Pod", name_of(pod), grace=0)


def strip_labels(sim, which):
    for pod in _pick(_live_pods(sim), which):
        sim.store.patch("user", "Pod", name_of(pod), {"metadata": {"labels": None}})


def set_node_ready(sim, ready):
    sim.nodes.set_ready("b", ready)


# To jobs and schedules


def suspend(sim, which, on):
    for job in _pick(sim.store.list(*CUSTOM_RESOURCES), which):
        set_suspended(sim, job, on)


def pause(sim, which, seconds):
    suspend(sim, which, True)
    sim.timeline.call_later(seconds, suspend, sim, which, False)


def scale(sim, which, count):
    for job in _pick(sim.store.list(*KINDS), which):
        field = KINDS[job["kind"]].roles_field
        _edit(
            sim, job, {field: {"Worker": {"replicas": count}}} if field else {"parallelism": count}
        )


def delete_job(sim, which):
    for job in _pick(sim.store.list(*CUSTOM_RESOURCES), which):
        sim.store.delete("user", job["kind"], name_of(job))


def submit_again(sim, which):
    """Under the same name, before the pods of the last one have gone."""
    for manifest in _pick(sim.story.manifests, which):
        if sim.store.get(manifest["kind"], name_of(manifest)):
            sim.store.delete("user", manifest["kind"], name_of(manifest))
        sim.store.create("user", manifest)


def trigger(sim):
    asking = {"metadata": {"annotations": {labels.TRIGGER: str(sim.store.version)}}}
    for schedule in sim.store.list("ScheduledJob"):
        sim.store.patch("user", "ScheduledJob", name_of(schedule), asking)


def set_suspended(sim, job, on):
    ours = job["apiVersion"].startswith("muster.dev/")
    spec = job["spec"] if ours else job["spec"]["runPolicy"]
    if spec.get("suspend", False) != on:
        _edit(sim, job, {"suspend": on} if ours else {"runPolicy": {"suspend": on}})


def _edit(sim, job, spec):
    sim.store.patch("user", job["kind"], name_of(job), {"spec": spec})


def _live_pods(sim):
    return [pod for pod in sim.store.list("Pod") if not has_ended(pod) and not is_deleting(pod)]


def _pick(among, which):
    return [among[which % len(among)]] if among else []
