"""`muster list`."""

import sys
from datetime import UTC, datetime
from typing import Annotated, Literal

from cyclopts import Parameter

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Labels
from muster.cli.arguments.parameters import Switch
from muster.cli.errors import UsageError
from muster.cli.output.manifests import print_objects
from muster.cli.output.terminal import complain


def list_jobs(
    *,
    all_namespaces: Annotated[Switch, Parameter(alias="-A")] = False,
    selector: Labels = "",
    watch: Annotated[Switch, Parameter(alias="-w")] = False,
    output: Annotated[Literal["wide", "name", "json", "yaml"] | None, Parameter(alias="-o")] = None,
    connection: Connection = DEFAULT,
) -> None:
    """Show the jobs and schedules of every kind in one table.

    muster list -A -l team=vision -o wide

    Parameters
    ----------
    all_namespaces
        Of every namespace.
    selector
        Only those with these labels.
    watch
        Then print a line for each change.
    output
        wide adds each one's message, and all its metrics.
    """
    from muster.cli.output.list_table import Table, print_queue_waits
    from muster.client.jobs import lookup, watches
    from muster.client.manifests.output import as_list
    from muster.client.views.leftovers import count_leftovers
    from muster.client.views.rows import row_of
    from muster.install.kueue_api import kueue_version
    from muster.plan.messages import some_of

    if watch and output in ("json", "yaml", "name"):
        raise UsageError(f"--watch prints a table, so it cannot have -o {output}")
    with connection.connect() as cluster:
        namespace = None if all_namespaces else cluster.namespace
        found = cluster.call(lookup.select, namespace, selector)
        if output == "json" or output == "yaml":
            print_objects([as_list([each.body for each in found])], output)
        elif output == "name":
            sys.stdout.writelines(f"{each}\n" for each in found)
        elif not found and not watch:
            print(f"There are no jobs{f' in {namespace}' if namespace else ''}.", file=sys.stderr)
        else:
            left, now = cluster.call(count_leftovers, namespace, found), datetime.now(UTC)
            rows = [row_of(each, now, leftovers=left[each.metadata.uid]) for each in found]
            # A watch cannot add a column later, when the first queued job appears.
            queues = any(row.queue for row in rows) or bool(watch and cluster.call(kueue_version))
            wide = output == "wide"
            table = Table(rows, with_namespace=all_namespaces, with_queue=queues, wide=wide)
            if not wide:
                print_queue_waits(rows)
            if names := [row.name for row in rows if left[row.uid]]:
                note = f"Finished, but with pods that are still running: {some_of(names)}."
                print(note, "`muster why NAME` says how to stop them.", file=sys.stderr)

            def show(changed: lookup.ClusterObject, deleted: bool) -> None:
                table.update(row_of(changed, datetime.now(UTC), deleted=deleted), deleted)

            if watch:
                cluster.call(watches.watch_all, namespace, selector, show, complain)
