"""Generated clusters and mixes of jobs, under the same faults as any other story."""

from dataclasses import replace

from hypothesis import strategies as st

from tests.simulation import stories
from tests.simulation.kubelet import MISHAPS, Program
from tests.simulation.sharing.scheduler import Node
from tests.simulation.sharing.simulation import CrowdedStory
from tests.simulation.stories import ROLES, one_of, running, some_of, step, which
from tests.support.jobs import indexed_job, manifest, role

NAMES = "abcdef"


def gang(name, width, kind="JAXJob", *, restart="OnFailure", cpus=1, pod=None, **fields):
    """A job whose ranks need one another. Other fields are of its program or its run policy."""
    behaviour = {key: fields.pop(key) for key in Program.__struct_fields__ if key in fields}
    program = running(Program(width, **behaviour))
    template = {"metadata": program, "pod": pod, "resources": {"requests": {"cpu": cpus}}}
    policy = {"restartScope": "Group", "cleanPodPolicy": "Running"} | fields
    if kind == "BatchJob":
        shape = {"completions": width, "parallelism": width, "worker": role(**template)}
        return indexed_job(name, runPolicy=policy | {"restartScope": "Group"}, **shape)
    leads = ROLES[kind][:1]
    counts = dict.fromkeys(leads, 1) | {"Worker": width - len(leads)}
    roles = {each: role(count, restart, **template) for each, count in counts.items()}
    return manifest(kind, name, **roles, **policy)


@st.composite
def gangs(draw, name, nodes):
    pod = draw(some_of(priority=one_of(5, -5), nodeSelector=one_of({"pool": "x"}, {"pool": "y"})))
    cpus = draw(one_of(1, 1, 2))
    spec = pod | {"containers": [{"resources": {"requests": {"cpu": cpus}}}]}
    places = sum(node.places_for(spec) for node in nodes)
    width = max(2, min(draw(one_of(places, places // 2 + 1, places - 1, 2, places + 1)), 7))
    fields = draw(some_of(schedulingPolicy=some_of(scheduleTimeoutSeconds=one_of(0, 3, 30))))
    if "schedulingPolicy" in fields:
        fields |= draw(some_of(restartScope=one_of("Replica")))
    # A job that can never fit, and has begun its one try, keeps its nodes until it is deleted.
    if width <= places:
        fields["restart"] = draw(one_of("OnFailure", "OnFailure", "ExitCode", "Never"))
        fields |= draw(one_of({}, {}, {}, {"concurrency": {"group": "g", "limit": 2}}))
    fields["work_seconds"] = draw(one_of(4, 15, 100))
    fields["stop_seconds"] = draw(one_of(1, 0.05, 12))
    kind = draw(one_of("JAXJob", "PyTorchJob", "TFJob", "MPIJob", "BatchJob"))
    return gang(name, width, kind, cpus=cpus, pod=pod, **fields)


def _with_steps(draw, story, meddling):
    """Mix some more steps in among the story's own."""
    extra = draw(st.lists(st.one_of(meddling), max_size=4))
    return replace(story, steps=draw(st.permutations([*story.steps, *extra])))


@st.composite
def crowded_stories(draw):
    node = st.builds(Node, one_of(2, 1, 3, 4), one_of("x", "x", "y"))
    nodes = draw(st.lists(node, min_size=1, max_size=4))
    jobs = [draw(gangs(name, nodes)) for name in NAMES[: draw(one_of(3, 4, 2, 6))]]
    arrivals = [(draw(one_of(0, 0, 0, 2, 20, 90)), job) for job in jobs[1:]]
    faulty = vars(draw(stories.stories(False, st.just(jobs[:1]))))
    story = CrowdedStory(**faulty, nodes=nodes, arrivals=arrivals, interleaves=draw(st.booleans()))
    meddling = [step("strike", which, one_of(*MISHAPS)), step("pause", which, one_of(3, 0.1, 10))]
    return _with_steps(draw, story, meddling)


@st.composite
def groups(draw):
    """Jobs of any kind in one or two concurrency groups, some of which wait for others."""
    jobs = draw(stories.chains(wild=True))
    for name in "def"[: draw(one_of(2, 3, 1))]:
        jobs.append(draw(stories.training_jobs(name, True) | stories.batch_jobs(name, True)))
    limits = {"g": draw(one_of(1, 1, 2, 3)), "h": 1}
    for job in jobs:
        group = draw(one_of("g", "g", "g", "h"))
        concurrency = {"concurrency": {"group": group, "limit": limits[group]}}
        job["spec"]["runPolicy"] = job["spec"].get("runPolicy", {}) | concurrency
    return draw(st.permutations(jobs))


def concurrency_stories():
    return stories.stories(True, groups())
