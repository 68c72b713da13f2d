"""The files of configMap, secret, downwardAPI and projected volumes."""

from dataclasses import dataclass
from pathlib import Path

from muster.kube.resources import CONFIG_MAPS, SECRETS, Resource
from muster.local.node.errors import UnsupportedError
from muster.local.node.objects.container import DataRef, FieldRef, ResourceRef
from muster.local.node.objects.metadata import Fields
from muster.local.node.pods.data import Data
from muster.local.node.pods.downward import Downward


class Item(Fields, frozen=True):
    path: str
    key: str = ""
    field_ref: FieldRef | None = None
    resource_field_ref: ResourceRef | None = None
    mode: int | None = None


class Source(Fields, frozen=True):
    """The source of any of the four types of volume, each of which uses a few of these fields."""

    name: str = ""
    secret_name: str = ""
    optional: bool = False
    items: list[Item] = []
    sources: list[dict[str, "Source"]] = []
    default_mode: int = 0o644
    path: str = ""
    audience: str = ""
    expiration_seconds: int = 3600


@dataclass(frozen=True)
class File:
    path: str
    content: bytes
    mode: int | None


async def project(kind: str, source: Source, downward: Downward, data: Data) -> list[File]:
    match kind:
        case "configMap":
            return await _from_data(CONFIG_MAPS, source, data)
        case "secret":
            return await _from_data(SECRETS, source, data)
        case "downwardAPI":
            return [File(each.path, _fact(each, downward), each.mode) for each in source.items]
        case "serviceAccountToken":
            token = await data.tokens.current(source.audience, source.expiration_seconds)
            return [File(source.path, token, 0o600)]
        case "projected":
            parts = [part for entry in source.sources for part in entry.items()]
            return [file for part in parts for file in await project(*part, downward, data)]
    raise UnsupportedError(f"the local node cannot project a {kind}; remove it from the volume")


def write_files(files: list[File], folder: Path, default_mode: int) -> None:
    """Make the folder hold exactly these files. A reader never sees half of one."""
    wanted = {folder / file.path: file for file in files}
    for path in [each for each in folder.rglob("*") if each.is_file() and each not in wanted]:
        path.unlink()
    for path, file in wanted.items():
        if not (path.exists() and path.read_bytes() == file.content):
            path.parent.mkdir(parents=True, exist_ok=True)
            (new := folder.with_name(f"{folder.name}.new")).write_bytes(file.content)
            new.chmod(default_mode if file.mode is None else file.mode)
            new.replace(path)


async def _from_data(resource: Resource, source: Source, data: Data) -> list[File]:
    name = source.name or source.secret_name
    if not source.items:
        everything = await data.everything(resource, DataRef(name, optional=source.optional))
        return [File(key, content, None) for key, content in everything.items()]
    files = []
    for item in source.items:
        content = await data.one(resource, DataRef(name, item.key, source.optional))
        if content is not None:
            files.append(File(item.path, content, item.mode))
    return files


def _fact(item: Item, downward: Downward) -> bytes:
    if item.resource_field_ref:
        return downward.resource(item.resource_field_ref).encode()
    return downward.field(item.field_ref).encode() if item.field_ref else b""
