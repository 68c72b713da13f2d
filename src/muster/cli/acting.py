"""The commands that send jobs to a cluster, and act on those that are there."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from muster.cli.choosing import Name, ScheduleName, Selector, chosen
from muster.cli.connection import DEFAULT, Connection
from muster.cli.offline import File
from muster.cli.parameters import Switch
from muster.cli.terminal import complain, warn

if TYPE_CHECKING:
    from muster.client.acting import Action
    from muster.client.api import Job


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
    from muster.cli.report import Report
    from muster.client import following, submitting
    from muster.client.manifests import read_manifests
    from muster.client.manifests.rendering import check_namespaces

    manifests = read_manifests(files)
    check_namespaces(manifests, connection.namespace)
    report = Report(manifests, throwaway=False)
    with connection.connect() as cluster:
        if follow:
            submitting.check_followable(manifests, cluster.namespace)
        for warning in cluster.call(submitting.unknown_dependencies, manifests):
            warn(warning)
        sent = cluster.call(submitting.submit, manifests)
        for each in sent:
            print(f"{each} submitted", flush=True)
        if not follow:
            return 0
        if not (jobs := [each for each in sent if each.is_job]):
            complain("there is no job here to follow")
            return 0
        try:
            results = cluster.call(following.follow, jobs, report.update)
        except KeyboardInterrupt:
            complain("what was submitted carries on; `muster delete` ends it")
            raise
    return report.summary(results)


def suspend(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """End a job's pods at no charge, or hold a schedule's ticks, until it is resumed.

    muster suspend -l team=vision
    """
    from muster.client import acting

    def act(job: "Job") -> str:
        return "suspended" if job.suspend() else "is suspended already"

    return _each(connection, names, selector, partial(acting.set_suspended, suspend=True), act)


def resume(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Let a suspended job or schedule go on."""
    from muster.client import acting

    def act(job: "Job") -> str:
        return "resumed" if job.resume() else "was not suspended"

    return _each(connection, names, selector, partial(acting.set_suspended, suspend=False), act)


def restart(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Restart a live job's replicas together, at no charge."""
    from muster.client import acting

    def act(job: "Job") -> str:
        job.restart()
        return "restarting"

    return _each(connection, names, selector, acting.restart, act, schedules=False)


def delete(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Delete jobs or schedules, with all that they own."""
    from muster.client import acting

    def act(job: "Job") -> str:
        job.delete()
        return "deleted"

    return _each(connection, names, selector, acting.delete, act)


def rerun(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Run a copy of a finished job. A failed one brings its chain, from the step that failed.

    muster rerun evaluate
    """
    with connection.connect() as cluster:
        for copy in cluster.rerun(*chosen(cluster, names, selector, schedules=False)):
            print(f"{copy} submitted")
    return 0


def trigger(name: ScheduleName, /, *, connection: Connection = DEFAULT) -> None:
    """Run a ScheduledJob now, even if it is suspended, and print the run's name."""
    with connection.connect() as cluster:
        print(cluster.job(name if "/" in name else f"scheduledjob/{name}").trigger())


def _each(
    connection: Connection,
    names: Sequence[str],
    selector: str,
    action: "Action",
    act: Callable[["Job"], str],
    *,
    schedules: bool = True,
) -> int:
    """Have the API server check `action` on every job, then `act` on each and print the outcome.

    A job that has finished keeps no other from its turn, and a selector passes over it.
    """
    from muster.client.acting import check_all
    from muster.client.errors import NotLiveError, with_remedy
    from muster.kube.errors import KubeError

    status, passed_over = 0, 0
    with connection.connect() as cluster:
        jobs = chosen(cluster, names, selector, schedules=schedules)
        if len(jobs) > 1:
            cluster.call(check_all, action, [job.identity for job in jobs])
        for job in jobs:
            try:
                print(f"{job} {act(job)}")
            except KubeError as error:
                if selector and isinstance(error, NotLiveError):
                    passed_over += 1
                else:
                    complain(with_remedy(error))
                    status = 1
    if passed_over == len(jobs):
        complain(f"no live job matches {selector}")
    return status
