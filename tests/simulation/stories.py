"""Generated stories.

In a *scripted* one, the jobs' programs decide all that happens to their pods, so each job has one
right outcome. In a *wild* one, users and nodes meddle at any moment.
"""

import msgspec
from hypothesis import strategies as st

from tests.simulation.kubelet import MISHAPS, PROGRAM, Program
from tests.simulation.simulation import Story
from tests.simulation.wire import FAULTS
from tests.support.jobs import batch_job, manifest, role, scheduled_job

ROLES = {
    "TFJob": ["Chief", "PS"],
    "PyTorchJob": ["Master"],
    "XGBoostJob": ["Master"],
    "JAXJob": [],
    "PaddleJob": [],
    "MPIJob": ["Launcher"],
    "MXJob": ["Scheduler"],
}
"""Beside Worker."""
RULES = [
    {"exitCodes": [137], "action": "Fail"},
    {"exitCodes": [1], "action": "Retry", "avoidNode": True},
    {"exitCodes": [1], "action": "RetryFree"},
]


def one_of(*values):
    return st.sampled_from(values)


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def running(program):
    """A pod template's metadata."""
    return {"annotations": {PROGRAM: msgspec.json.encode(program).decode()}}


which = st.integers(0, 5)
limits = one_of(3, 6, 1, 0)


def programs(width, together, wild, restart, needs_peers=False):
    mishaps = st.lists(st.tuples(which, one_of(*MISHAPS)), max_size=0 if wild else 3)

    def in_order(drawn):
        # Restarts in place that come before a disruption are not always charged: a Job forgets
        # them with their pod, and a peer's pod does not show which of them came first.
        in_place = restart == "OnFailure" and not together
        return tuple(sorted(drawn, key=lambda each: in_place and each[1].startswith("exit")))

    return st.builds(
        Program,
        st.just(width),
        mishaps.map(in_order),
        st.just(together),
        work_seconds=one_of(4, 15),
        stop_seconds=one_of(1, 0.05, 8),
        saves_work=st.booleans(),
        needs_peers=st.just(needs_peers),
        exits_last=st.booleans(),
    )


def policies(wild):
    always = {
        "cleanPodPolicy": one_of("All", "All", "Running", "None"),
        "ttlSecondsAfterFinished": one_of(0, 0, 20),
        "serviceScope": one_of("Group"),
        "failureRules": one_of(*RULES).map(lambda rule: [rule]),
    }
    by_the_clock = {
        "activeDeadlineSeconds": one_of(600, 12),
        "startupDeadlineSeconds": one_of(600, 5),
        "nodeLostSeconds": one_of(2, 10),
    }
    return some_of(**always, **by_the_clock if wild else {})


@st.composite
def training_jobs(draw, name, wild):
    kind = draw(one_of(*ROLES))
    counts = dict.fromkeys(ROLES[kind], 1) | {"Worker": draw(one_of(1, 2, 3))}
    together = draw(st.booleans())
    restart = draw(one_of("ExitCode", "OnFailure", "OnFailure", "Never"))
    needs_peers = "PS" not in counts and not together
    program = running(draw(programs(sum(counts.values()), together, wild, restart, needs_peers)))
    roles = {each: role(count, restart, metadata=program) for each, count in counts.items()}
    fields = draw(policies(wild)) | draw(some_of(backoffLimit=limits))
    fields |= {"restartScope": "Group"} if together else {}
    fields |= {"jobMode": "MXTrain"} if kind == "MXJob" else {}
    if kind == "MPIJob":
        fields.pop("serviceScope", None)
    return manifest(kind, name, **roles, **fields)


@st.composite
def batch_jobs(draw, name, wild):
    pattern, width = draw(one_of("count", "indexed", "queue", "group")), draw(one_of(1, 2, 3))
    restart, policy = draw(one_of("Never", "OnFailure")), draw(policies(wild))
    spec = draw(some_of(backoffLimit=limits, podReplacementPolicy=one_of("Failed")))
    if pattern != "queue":
        spec["completions"] = width + (draw(one_of(0, 1, 3)) if pattern != "group" else 0)
    if pattern in ("indexed", "group"):
        spec["completionMode"] = "Indexed"
    else:
        policy.pop("serviceScope", None)
    if pattern == "group":
        policy["restartScope"] = "Group"
    if pattern == "indexed" and wild and restart == "Never":
        spec |= draw(some_of(backoffLimitPerIndex=one_of(0, 1)))
    worker = role(metadata=running(draw(programs(width, pattern == "group", wild, restart))))
    return batch_job(name, restart, worker=worker, runPolicy=policy, parallelism=width, **spec)


@st.composite
def chains(draw, wild):
    """One job or several, dependents first, as `muster submit` creates them."""
    jobs = []
    for name in "abc"[: draw(one_of(1, 1, 2, 3))]:
        job = draw(training_jobs(name, wild) | batch_jobs(name, wild))
        waits = [
            {"name": other["metadata"]["name"], "when": when}
            | draw(some_of(kind=one_of(other["kind"])))
            for other in jobs
            if (when := draw(one_of("Succeeded", "Finished", "Failed", None)))
        ]
        if waits:
            job["spec"]["runPolicy"] = job["spec"].get("runPolicy", {}) | {"runAfter": waits}
        jobs.append(job)
    return jobs[::-1]


@st.composite
def schedules(draw, wild):
    # What a run gets done before it is replaced is a matter of timing.
    policy = draw(one_of("Allow", "Forbid", *["Replace"] * wild))
    history = one_of(0, 1)
    spec = draw(some_of(successfulJobsHistoryLimit=history, failedJobsHistoryLimit=history))
    spec |= draw(some_of(startingDeadlineSeconds=one_of(10)))
    return [scheduled_job(*draw(chains(wild)), concurrencyPolicy=policy, **spec)]


def step(name, *arguments):
    return st.tuples(one_of(1, 0, 0.03, 0.3, 2, 5, 12), st.just(name), *arguments)


lags = step("lag", one_of("leader", "standby"), which, one_of(3, 10, 35), st.booleans())
disturbances = [
    *[lags] * 3,
    *[step("crash", one_of(0.5, 10, 30), st.booleans())] * 2,
    step("fail_reads", one_of(1, 3)),
    step("jump_clocks", one_of(45, 60, 4000)),
    step("skew_clock", one_of(-70, -2, 2, 70)),
]
meddling = [
    *[step("strike", which, one_of(*MISHAPS))] * 4,
    *[step("pause", which, one_of(3, 0.1, 10))] * 2,
    step("suspend", which, st.booleans()),
    step("force_delete", which),
    step("strip_labels", which),
    step("set_node_ready", st.booleans()),
    step("scale", which, one_of(1, 2, 4)),
    step("delete_job", which),
    step("submit_again", which),
    step("trigger"),
]


def stories(wild, manifests=None):
    # `st.one_of` would drop the repeats that make a step likelier.
    steps = st.sampled_from(disturbances + meddling * wild).flatmap(lambda chosen: chosen)
    faults = st.tuples(one_of(0, 1, 2, 3, 5, 8, 13, 21), one_of(*FAULTS))
    takeover = st.tuples(one_of(12, 7, 20), one_of("crash"), one_of(0.5), one_of(False))
    return st.builds(
        Story,
        chains(wild) | schedules(wild) if manifests is None else manifests,
        st.builds(lambda first, last: [*first, last], few_or_many(steps), takeover),
        few_or_many(faults),
        st.tuples(_delays(0, 0, 0, 0, 0.5, 3, 10), *[_delays(0, 10, 25, 3)] * 3),
        seed=st.integers(0, 999),
    )


def _delays(*seconds):
    return st.tuples(*[one_of(*seconds)] * 5)


def few_or_many(items):
    return st.lists(items, max_size=6) | st.lists(items, min_size=7, max_size=16)
