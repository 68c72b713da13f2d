import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.local.node.errors import MissingError
from muster.local.node.objects.pod import Pod
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward
from muster.local.node.pods.environment import declared_variables, expand

STORED = {("ConfigMap", "map"): {"data": {"A": "$(B)"}}, ("Secret", "s"): {"data": {"B": "aGk="}}}


async def variables_of(**container):
    async def fetch(resource, name):
        return STORED.get((resource.kind, name))

    metadata = {"name": "p", "labels": {"example.com/rank": "3"}}
    spec = {"containers": [{"name": "main", **container}]}
    pod = msgspec.convert({"metadata": metadata, "spec": spec}, Pod)
    downward = Downward(pod, "10.244.0.2", {"cpu": "8", "memory": "2Gi"})
    return await declared_variables(pod.spec.containers[0], downward, Data(fetch, tokens=None))


async def value_from(resources=None, **source):
    variables = await variables_of(
        env=[{"name": "X", "valueFrom": source}], resources=resources or {}
    )
    return variables.get("X")


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$(LOOP)", "$(A)"),
        ("$(seq 3) $A ${A} $() $(A $", "$(seq 3) $A ${A} $() $(A $"),
    ],
)
def test_expansion(text, expanded):
    assert expand(text, {"A": "1", "LOOP": "$(A)"}) == expanded


@settings(derandomize=True, database=None)
@given(st.text("$()A "))
def test_doubling_each_dollar_keeps_any_text_as_it_is(text):
    assert expand(text.replace("$", "$$"), {"A": "1"}) == text


async def test_a_value_sees_only_the_variables_before_it_and_the_last_of_a_name_wins():
    variables = await variables_of(
        envFrom=[{"secretRef": {"name": "s"}}, {"configMapRef": {"name": "map"}}],
        env=[{"name": "C", "value": "$(B) $(D)"}, {"name": "D"}, {"name": "B", "value": "last"}],
    )
    assert variables == {"A": "$(B)", "B": "last", "C": "hi $(D)", "D": ""}


@pytest.mark.parametrize(("name", "problem"), [("s", "find key K"), ("t", 'secret "t" not found')])
async def test_what_is_missing_is_named_unless_it_is_optional(name, problem):
    assert await value_from(secretKeyRef={"name": name, "key": "K", "optional": True}) is None
    with pytest.raises(MissingError, match=problem):
        await value_from(secretKeyRef={"name": name, "key": "K"})


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("status.podIP", "10.244.0.2"),
        ("metadata.labels['example.com/rank']", "3"),
        ("metadata.annotations['absent']", ""),
    ],
)
async def test_fields(path, value):
    assert await value_from(fieldRef={"fieldPath": path}) == value


@pytest.mark.parametrize(
    ("resource", "divisor", "value"),
    [
        ("requests.cpu", "0", "1"),
        ("requests.cpu", "1m", "250"),
        ("requests.memory", "1k", "1000"),
        ("limits.cpu", "0", "8"),
        ("limits.memory", "1Mi", "1536"),
    ],
)
async def test_resources_round_up_and_default_to_the_machines(resource, divisor, value):
    resources = {"requests": {"cpu": "250m", "memory": "1e6"}, "limits": {"memory": "1.5Gi"}}
    ref = {"resource": resource, "divisor": divisor}
    assert await value_from(resources, resourceFieldRef=ref) == value
