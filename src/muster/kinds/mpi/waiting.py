"""The init container that holds mpirun back, in a launcher that is created with its workers."""

import shlex
from typing import Any

from muster.api import labels
from muster.api.fields import Json
from muster.kinds.mpi import hosts
from muster.kinds.mpi.access import KUBECTL
from muster.model.job import Job
from muster.model.waiting import EXIT_ON_SIGTERM


def wait_for_workers(job: Job[Any], main: Json, mounts: list[dict[str, str]]) -> Json:
    """It runs in the launcher's own image, which has a shell because `kubexec.sh` needs one."""
    selector = {
        labels.OPERATOR_NAME: job.kind.operator_name,
        labels.JOB_NAME: job.name,
        labels.REPLICA_TYPE: "worker",
    }
    running = [
        *(KUBECTL, "get", "pods", "--output=name", f"--namespace={job.namespace}"),
        f"--selector={labels.as_selector(selector)}",
        "--field-selector=status.phase=Running",
    ]
    # The hostfile is read each time, because the job may be scaled while the launcher waits.
    script = f"""\
{EXIT_ON_SIGTERM}
while :; do
  hosts=$(wc -l < {hosts.HOSTFILE})
  running=$({shlex.join(running)} | wc -l)
  [ "$hosts" -le $((running + {_hosts_not_awaited(job)})) ] && exit 0
  echo "waiting for the workers, of which $running are running"
  sleep 2
done
"""
    image: Json = {field: main[field] for field in ("image", "imagePullPolicy") if field in main}
    command = ["/bin/sh", "-c", script]
    return {"name": "wait-for-workers", **image, "command": command, "volumeMounts": mounts}


def _hosts_not_awaited(job: Job[Any]) -> int:
    """The launcher itself if it is a host, and the workers that `minAvailable` can do without."""
    policy, workers = job.policy.scheduling_policy, job.count("Worker")
    enough = workers
    if policy and policy.min_available is not None:
        enough = min(max(policy.min_available - 1, 1), workers)
    return hosts.launcher_computes(job) + workers - enough
