"""`muster convert`."""

from muster.cli.arguments.files import File, Output
from muster.cli.output.manifests import print_objects, warn_about


def convert(file: File, /, *, output: Output = "yaml") -> None:
    """Print an old manifest as today's kubeflow.org/v1, or a Job or CronJob as Muster's own.

    Parameters
    ----------
    file
        A YAML or JSON file, or - for standard input. It is not changed.
    output
        The format to print.
    """
    from muster.client.manifests import read_manifests
    from muster.client.manifests.conversion import move_policy_fields

    found = read_manifests([file], converting=True)
    for manifest in found:
        move_policy_fields(manifest)
    warn_about(found)
    print_objects([manifest.body for manifest in found], output)
