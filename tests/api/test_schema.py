from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from muster.api.fields import Count, Fields, Json, Seconds, doc, kubernetes
from muster.api.schema import is_quantity, schema_of
from muster.api.spec import ReplicaSpec
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import ScheduleStatus, Spec


class Lesson(Fields):
    title: Annotated[str, doc("What it is about.")]
    room_number: Annotated[Count | None, doc("Where.", required=True)] = None
    length: Seconds = 0
    level: Literal["Easy", "Hard"] = "Easy"
    begins: datetime | None = None
    pupils: Annotated[list[str], Meta(max_length=30)] = []
    marks: dict[str, bool] = {}
    fee: Annotated[str | int, kubernetes("Quantity"), doc("What it costs.")] = 0


def test_each_type_becomes_its_keywords():
    fields = schema_of(Lesson)["properties"]

    assert fields["title"] == {"type": "string", "description": "What it is about."}
    assert fields["roomNumber"] == {
        "type": "integer",
        "format": "int32",
        "minimum": 0,
        "maximum": 2**31 - 1,
        "description": "Where.",
    }
    assert fields["length"] == {"type": "integer", "format": "int64", "minimum": 0}
    assert fields["level"] == {"type": "string", "enum": ["Easy", "Hard"]}
    assert fields["begins"] == {"type": "string", "format": "date-time"}
    assert fields["pupils"] == {"type": "array", "items": {"type": "string"}, "maxItems": 30}
    assert fields["marks"] == {"type": "object", "additionalProperties": {"type": "boolean"}}
    assert is_quantity(fields["fee"])
    assert fields["fee"]["description"] == "What it costs."


def test_a_field_is_required_if_it_says_so_or_has_no_default():
    assert schema_of(Lesson)["required"] == ["title", "roomNumber"]


def test_a_type_with_no_schema_is_refused():
    class Vague(Fields):
        anything: bytes = b""

    with pytest.raises(TypeError, match="has no schema"):
        schema_of(Vague)


def test_a_template_keeps_the_defaults_that_kueue_also_applies():
    pod = schema_of(ReplicaSpec)["properties"]["template"]["properties"]["spec"]
    port = pod["properties"]["containers"]["items"]["properties"]["ports"]["items"]

    assert port["properties"]["protocol"]["default"] == "TCP"
    assert "default" not in port["properties"]["containerPort"]


def undescribed(schema: Json) -> Iterator[str]:
    schema = schema.get("items") or schema.get("additionalProperties") or schema
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield name
        # These have Kubernetes' own types.
        if name not in ("template", "metrics", "labelSelector", "selector", "metadata"):
            yield from undescribed(field)


@pytest.mark.parametrize(
    "declared",
    [Spec, ScheduleStatus, *(t for kind in KINDS.values() for t in (kind.spec, kind.status))],
)
def test_every_field_of_ours_is_described(declared):
    assert list(undescribed(schema_of(declared))) == []


def test_a_bound_that_no_keyword_is_written_for_is_refused():
    class Bounded(Fields):
        share: Annotated[float, Meta(lt=1)] = 0

    with pytest.raises(TypeError, match="has no schema"):
        schema_of(Bounded)
