"""Run failing programs as real jobs on a local cluster, and score the cause that each status names.

A set is a folder beside this file. It holds programs, and a table of cases in `cases.yaml`:

    - name: torch-raises          # Lower-case letters, digits and dashes
      kind: PyTorchJob            # Or TFJob, JAXJob, XGBoostJob, or BatchJob for a single pod
      command: python train.py    # A shell command. It runs in the set's folder
      pods: 2                     # The default. All but JAXJob and BatchJob have a Master or Chief
      processes: 1                # The default. The ranks in each pod, under a launcher
      culprits: [0, 1]            # The ranks that may be told to fail. The default is all
      error: "^ValueError: bad"   # What the status must say: one of the keys below

| Key | The status must name the culprit, and |
|---|---|
| `error: REGEX` | have an `error` in which the regular expression is found |
| `signal: SIGSEGV` | have that signal's exit code or name it in `error`, and quote no exception |
| `exit: 3` | have that exit code, or under a launcher have it in `error`. 0 is an early return |

With `alike: true` every rank fails, and the status must have the `error` and an `alike` above 0.
Otherwise `alike` must be 0. Under a launcher, the failure's `rank` must be the culprit's as well.

Each pod gets the variable CULPRIT, which holds the rank that is to fail, and this command's PATH
and PYTHONPATH. Ranks are numbered from the Master or Chief, pod by pod. A PyTorchJob has
`nprocPerNode` set to `processes`, so `torchrun` needs no flags. The local node cannot run an
MPIJob, so an MPI case is a BatchJob whose command is `mpirun -n 3 ...`, with `processes: 3`. A case
is skipped if its command's first word is not on PATH. The local node enforces no memory limit, so
a program has to stand in for the kernel by sending itself SIGKILL.

The runs of a case take turns among the culprits, and among three policies: `restartPolicy: Never`,
Group scope, and supervised Group scope. A group's second attempt exits 0 without running the
program. A run that has not ended in 90 seconds is wrong, so shorten a framework's own time-outs.
"""

import argparse
import json
import shlex
import shutil
import sys
import threading
import time
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import muster
from bench.causes.cases import POLICIES, Run, load
from bench.causes.scoring import complaint

PATIENCE_SECONDS = 90


def copy_log(job, path: Path) -> None:
    """Write each line with its source and the time at which it arrived."""
    with path.open("w") as file, suppress(muster.NotFoundError):
        for line in job.follow():
            print(json.dumps([time.time(), line.source, line.text]), file=file, flush=True)


def perform(cluster, run: Run, logs: Path | None) -> str:
    """Return what is wrong with the job's status, or nothing."""
    job = cluster.submit(run.manifest())
    if logs:
        copying = threading.Thread(target=copy_log, args=(job, logs / f"{run.name}.log"))
        copying.start()
    try:
        found = complaint(run, job.wait(timeout=PATIENCE_SECONDS))
    except TimeoutError:
        found = f"it did not end: {job.status().message}"
    if logs:
        (logs / f"{run.name}.json").write_text(json.dumps(job.read().body.get("status"), indent=1))
        copying.join(5)
    job.delete()
    return found


def main(options: argparse.Namespace) -> int:
    runs = []
    for position, case in enumerate(load((Path(__file__).parent / options.set).resolve())):
        if options.only and not any(fnmatch(case.name, each) for each in options.only):
            continue
        if not shutil.which(program := shlex.split(case.command)[0]):
            print(f"{case.name} is skipped, because {program} is not on PATH")
            continue
        for number in range(options.start, options.start + options.runs):
            policy = "supervised" if options.supervise else POLICIES[(position + number) % 3]
            # The extra step after three runs keeps a policy from always meeting the same culprit.
            turn = position + number + (number // 3 if len(case.ranks) % 3 == 0 else 0)
            runs.append(Run(case, number, policy, case.ranks[turn % len(case.ranks)]))
    if options.keep_logs:
        options.keep_logs.mkdir(parents=True, exist_ok=True)

    right = 0
    with muster.local_cluster() as cluster:
        for run in runs:
            started = time.monotonic()
            found = perform(cluster, run, options.keep_logs)
            right += not found
            what = f"{run.name} ({run.policy}, rank {run.culprit})"
            print(f"{what}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
            if found:
                print(f"WRONG {what}: {found}", flush=True)
    print(f"{right} of {len(runs)} runs named the right rank and line")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m bench.causes", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--set", default="first", help="the folder of programs")
    parser.add_argument("--runs", type=int, default=1, help="how often to run each case")
    parser.add_argument("--start", type=int, default=0, help="the number of each case's first run")
    parser.add_argument("--only", action="append", metavar="NAME", help="may have wildcards")
    parser.add_argument("--supervise", action="store_true", help="supervise every run")
    parser.add_argument("--keep-logs", type=Path, metavar="DIR", help="for logs and statuses")
    sys.exit(main(parser.parse_args()))
