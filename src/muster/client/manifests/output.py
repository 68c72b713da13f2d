"""Formatting objects as YAML or JSON that kubectl reads back as the same objects."""

import json
from collections.abc import Sequence
from typing import Literal

import yaml

from muster.api.fields import Json
from muster.client.manifests.scalars import meaning

Format = Literal["yaml", "json"]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if meaning(data) != data or not data.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in data:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_text(objects: Sequence[Json], output: Format) -> str:
    if output == "yaml":
        return yaml.dump_all(
            objects, None, _Dumper, sort_keys=False, allow_unicode=True, width=2**30
        )
    return json.dumps(objects[0] if len(objects) == 1 else as_list(objects), indent=2) + "\n"


def as_list(objects: Sequence[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": objects}
