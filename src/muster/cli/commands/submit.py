"""`muster submit`."""

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.files import File
from muster.cli.arguments.parameters import Switch
from muster.cli.output.terminal import complain, warn


def submit(*files: File, follow: Switch = False, connection: Connection = DEFAULT) -> int:
    """Send jobs and schedules to a cluster. If one object is refused, nothing is changed.

    muster submit job.yaml --follow

    Parameters
    ----------
    files
        YAML or JSON files, folders of them, or - for standard input.
    follow
        Show the jobs' output until they end, and exit 0 if all succeed.
    """
    from muster.cli.output.run_report import Report
    from muster.client.logs import follower
    from muster.client.manifests import read_manifests
    from muster.client.manifests.render import check_namespaces
    from muster.client.submit import submission

    manifests = read_manifests(files)
    check_namespaces(manifests, connection.namespace)
    report = Report(manifests, throwaway=False)
    with connection.connect() as cluster:
        if follow:
            submission.check_followable(manifests, cluster.namespace)
        for warning in cluster.call(submission.unknown_dependencies, manifests):
            warn(warning)
        sent = cluster.call(submission.submit, manifests)
        for each in sent:
            print(f"{each} submitted", flush=True)
        if not follow:
            return 0
        if not (jobs := [each for each in sent if each.is_job]):
            complain("there is no job here to follow")
            return 0
        try:
            results = cluster.call(follower.follow, jobs, report.update)
        except KeyboardInterrupt:
            complain("what was submitted carries on; `muster delete` ends it")
            raise
    return report.summary(results)
