"""`muster validate`."""

from muster.cli.arguments.files import File
from muster.cli.output.manifests import warn_about
from muster.cli.output.terminal import printable


def validate(*files: File) -> None:
    """Check manifests without a cluster.

    Parameters
    ----------
    files
        YAML or JSON files, folders of them, or - for standard input.
    """
    from muster.client.manifests import read_manifests

    found = read_manifests(files)
    warn_about(found)
    for manifest in found:
        foreign = "is not a job that Muster runs, and was not checked in full"
        verdict = "is valid" if manifest.kind or manifest.is_schedule else foreign
        print(printable(f"{manifest.where()}: {manifest.title} {verdict}"))
