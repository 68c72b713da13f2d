import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.api.conformance import conform
from muster.api.schema import schema_of
from muster.api.settings import Settings
from muster.api.spec import ReplicaSpec
from muster.kinds.registry import KINDS
from muster.model.reading import read_manifest
from muster.model.validation import problems

ROLE = schema_of(ReplicaSpec)


def complaints(role):
    return [str(problem) for problem in conform(role, ROLE, ())[1]]


def with_container(**fields):
    return {"template": {"spec": {"containers": [{"name": "main", **fields}]}}}


def test_what_fits_is_kept_and_every_problem_is_reported():
    role = {"replica": 2, "restartPolicy": "never", **with_container(args=["--epochs", 3])}

    fitting, found = conform(role, ROLE, ("Worker",))

    assert fitting == with_container(args=["--epochs"])
    assert [str(problem) for problem in found] == [
        "Worker.replica is not a field; did you mean replicas?",
        'Worker.restartPolicy must be Always or ExitCode or Never or OnFailure, not "never"; '
        "did you mean Never?",
        "Worker.template.spec.containers[0].args[1] must be a string, not 3; put it in quotes",
    ]


@pytest.mark.parametrize(
    ("role", "ending"),
    [
        ({"replicas": "2"}, 'must be a whole number, not "2"; take away the quotes'),
        ({"replicas": True}, "must be a whole number, not true"),
        ({"replicas": 1.5}, "must be a whole number, not 1.5"),
        ({"replicas": -1}, "must be at least 0"),
        ({"replicas": 10**30}, "must be at most 100,000"),
        ({"template": []}, "must be a mapping, not a list"),
        ({"template": {"containers": []}}, "is not a field; did you mean spec.containers?"),
        ({"template": {"metadata": {"creationTimestamp": "today"}}}, '00Z, not "today"'),
        (with_container(tty="true"), 'not "true"; take away the quotes'),
        (with_container(args=[None]), "args[0] must be a string, not empty"),
        (with_container(env=[{"value": "1"}]), "env[0].name is required"),
        (with_container(env=[{"nmae": "A"}]), "nmae is not a field; did you mean name?"),
        (with_container(ports=[{"containerPort": 2**31}]), "must be at most 2,147,483,647"),
        (with_container(resources={"limits": {"cpu": True}}), "or 4Gi, not true"),
        (with_container(resources={"limits": {"memory": "4GB"}}), '500m or 4Gi, not "4GB"'),
    ],
)
def test_one_mistake_gets_one_complaint(role, ending):
    (complaint,) = complaints(role)
    assert complaint.endswith(ending)


def test_null_means_unset_and_2_point_0_means_2():
    role = {"replicas": 2.0, "restartPolicy": None, "template": {"metadata": {"labels": None}}}
    assert conform(role, ROLE, ()) == ({"replicas": 2, "template": {"metadata": {}}}, [])


JUNK = st.sampled_from([None, True, -1, 0, 2, 2.0, 0.5, 2**70, "", "x", "1Gi", [], [None], {}])
IN_A_TEMPLATE = {"spec", "containers", "name", "image", "ports", "containerPort", "env"}


@st.composite
def nearly(draw, schema, in_template=False):
    """A value of this schema, in which any part may be junk or missing."""
    if draw(st.integers(0, 9)) == 9:
        return draw(JUNK)
    if fields := schema.get("properties"):
        return {
            name: draw(nearly(field, in_template or name == "template"))
            for name, field in fields.items()
            if (name in IN_A_TEMPLATE or not in_template) and draw(st.integers(0, 3)) < 3
        }
    if values := schema.get("additionalProperties"):
        roles = st.sampled_from(["Worker", "Master", "Launcher", "ps"])
        return draw(st.dictionaries(roles, nearly(values, in_template), max_size=2))
    if items := schema.get("items"):
        return draw(st.lists(nearly(items, in_template), max_size=2))
    names = ["tensorflow", "tfjob-port", "Worker"]
    choices = {"integer": [1, 2], "boolean": [True, False]}.get(schema.get("type"), names)
    return draw(st.sampled_from(schema.get("enum", choices)))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@settings(max_examples=40)
@given(data=st.data())
def test_whatever_is_left_can_be_read_and_judged(kind, data):
    schema = schema_of(kind.spec)

    fitting, _ = conform(data.draw(nearly(schema)), schema, ())

    msgspec.convert(fitting or {}, kind.spec)
    again, remaining = conform(fitting or {}, schema, ())
    assert again == (fitting or {})
    assert {problem.complaint for problem in remaining} <= {"is required"}
    if not remaining:
        problems(read_manifest(kind, {"metadata": {"name": "a"}, "spec": again}, Settings()))
