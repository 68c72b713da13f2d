"""`muster render`."""

from muster.cli.arguments.files import File, Output
from muster.cli.arguments.parameters import NamespaceFlag
from muster.cli.output.manifests import print_objects, warn_about
from muster.cli.output.terminal import warn


def render(
    *files: File,
    output: Output = "yaml",
    namespace: NamespaceFlag = "",
) -> None:
    """Print the pods, services and other objects that jobs would create.

    Parameters
    ----------
    files
        YAML or JSON files, folders of them, or - for standard input.
    output
        The format to print.
    namespace
        For jobs that name none.
    """
    from muster.client.manifests import read_manifests
    from muster.client.manifests.render import owned_objects

    found = read_manifests(files)
    warn_about(found)
    objects = owned_objects(found, namespace)
    if not objects:
        warn("Muster would create nothing for these files")
    print_objects(objects, output)
