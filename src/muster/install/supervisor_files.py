"""Reading the supervisor's source, which each supervised job gets in a ConfigMap."""

from dataclasses import replace
from importlib.resources import files

from muster.api.settings import Settings

_SUFFIXES = (".py", ".sh", ".txt")


def with_supervisor(settings: Settings, url: str) -> Settings:
    """The settings of an operator that pods reach at this URL."""
    found = (files("muster") / "supervisor").iterdir()
    texts = {f.name: f.read_text("utf-8") for f in found if f.name.endswith(_SUFFIXES)}
    return replace(
        settings,
        supervisor_url=url.removesuffix("/"),
        supervisor_files=tuple(sorted(texts.items())),
    )
