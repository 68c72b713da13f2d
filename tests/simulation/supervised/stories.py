"""Generated stories of one supervised job, which is most often a group."""

from hypothesis import strategies as st

from muster.kinds.registry import KINDS
from tests.simulation import stories
from tests.simulation.kubelet import MISHAPS, Program
from tests.simulation.stories import ROLES, few_or_many, one_of, running, some_of, step, which
from tests.simulation.supervised.channel import FAULTS
from tests.simulation.supervised.simulation import SupervisedStory
from tests.support.jobs import manifest, role


def supervised(job, **policy):
    spec = job["spec"]
    spec["runPolicy"] = spec.get("runPolicy", {}) | {"supervise": True} | policy
    for each in spec.get(KINDS[job["kind"]].roles_field, {"": spec}).values():
        each["template"]["spec"]["containers"][0]["command"] = ["train"]
    return job


@st.composite
def groups(draw, wild):
    """A group that fails early on, and usually has the retries and the time to go on."""
    kind = draw(one_of(*ROLES))
    counts = dict.fromkeys(ROLES[kind], 1) | {"Worker": draw(one_of(2, 1, 3))}
    mishaps = st.tuples(which, one_of("exit 137", "exit 137", *MISHAPS))
    program = Program(
        sum(counts.values()),
        tuple(draw(st.lists(mishaps, min_size=1, max_size=3))),
        together=True,
        work_seconds=draw(one_of(40, 15)) if wild else 4,
        stop_seconds=draw(one_of(1, 0.05, 8)),
        saves_work=draw(st.booleans()),
    )
    restart = draw(one_of("OnFailure", "OnFailure", "ExitCode"))
    roles = {each: role(n, restart, metadata=running(program)) for each, n in counts.items()}
    fields = draw(stories.policies(wild)) | draw(some_of(backoffLimit=one_of(9, 9, 2)))
    fields |= {"jobMode": "MXTrain"} if kind == "MXJob" else {}
    if kind == "MPIJob":
        fields.pop("serviceScope", None)
    return manifest(kind, restartScope="Group", **roles, **fields)


@st.composite
def jobs(draw, wild):
    others = stories.training_jobs("j", wild), stories.batch_jobs("j", wild)
    job = draw(draw(one_of(*[groups(wild)] * 6, *others)))
    return [supervised(job, **draw(some_of(inPlaceRestarts=one_of(9, 9, 1))))]


@st.composite
def supervised_stories(draw, wild):
    story = draw(stories.stories(wild, jobs(wild)))
    more = [step("cut_off", which | st.none(), one_of(3, 20, 70, 200))]
    if wild:
        more += [step("restart", one_of(False, False, True))]
        more += [step("strike", which, one_of("exit 1", "exit 137", "exit 137", "evict"))] * 3
    steps = list(story.steps)
    for each in draw(st.lists(one_of(*more).flatmap(lambda chosen: chosen), max_size=6 * wild + 2)):
        steps.insert(draw(st.integers(0, min(len(steps), 6))), each)
    return SupervisedStory(
        **vars(story) | {"steps": steps},
        report_faults=draw(few_or_many(st.tuples(one_of(0, 1, 2, 3, 5), one_of(*FAULTS)))),
        kubelet_lag=draw(one_of(0.05, 0.7, 2)),
    )
