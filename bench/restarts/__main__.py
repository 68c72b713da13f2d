"""Time a restart of four ranks: python -m tests.cluster python -m bench.restarts"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.cluster import images
from tests.cluster.harness import lend_pytorch, new_namespace, spread
from tests.cluster.installation import helm_install
from tests.support.jobs import pytorch_job, role
from tests.support.real import Background
from tests.support.waiting import eventually

RANKS = 4
SCRIPT = "/code/rank.py"
MOST_OF_NEW_PODS = 0.1
MOST_SECONDS_BEHIND_TORCHRUN = 0.3


def manifest(contender: str, storage: str) -> dict:
    command = ["python", SCRIPT]
    if contender == "torchrun":
        # One agent for all ranks is torchrun's fastest restart, since no other agent has to notice.
        flags = ["--standalone", "--nnodes=1", f"--nproc-per-node={RANKS}", "--max-restarts=1"]
        command = ["python", "-m", "torch.distributed.run", *flags, SCRIPT]
    rank = role(restart="OnFailure", image=images.BASE, command=command)
    lend_pytorch(rank["template"]["spec"], storage=storage, code=Path(__file__).parent)
    if contender == "torchrun":
        return pytorch_job(Master=rank)
    spread(rank["template"]["spec"])
    policy = {"restartScope": "Group", "backoffLimit": 3, "supervise": contender == "in place"}
    return pytorch_job(Master=rank, Worker=rank | {"replicas": RANKS - 1}, **policy)


def seconds_to_restart(background: Background, contender: str) -> float:
    """The time from rank 1's failure until the last command has started again."""
    with tempfile.TemporaryDirectory() as folder, new_namespace(background) as cluster:
        storage = Path(folder)

        def from_every_rank(stem: str) -> list[str]:
            def read() -> list[str]:
                texts = (each.read_text() for each in storage.glob(f"{stem}-*"))
                return [text for text in texts if text.endswith("\n")]

            return eventually(read, lambda texts: len(texts) == RANKS, seconds=240)

        job = cluster.submit(manifest(contender, folder))
        from_every_rank("first")
        (storage / "armed").touch()
        from_every_rank("armed")
        job.until_reason("Running")
        pods = job.uids()
        (storage / "fail").touch()
        last_start = max(map(float, from_every_rank("second")))
        if (job.uids() == pods) == (contender == "new pods"):
            raise SystemExit(f"the job did not restart as `{contender}` should: {job.status}")
        return last_start - float((storage / "failed").read_text())


def main(rounds: int, check: bool) -> int:
    helm_install()
    background, times = Background(), {"in place": [], "new pods": [], "torchrun": []}
    for number in range(rounds):
        for contender in reversed(times) if number % 2 else times:
            times[contender].append(seconds := seconds_to_restart(background, contender))
            print(f"{contender}: {seconds:.3f} s", file=sys.stderr, flush=True)
    background.close()

    ours, new_pods, torchrun = times.values()
    ratio = median(a / b for a, b in zip(ours, new_pods, strict=True))
    behind = median(a - b for a, b in zip(ours, torchrun, strict=True))
    rows = [
        ("4 ranks restart in place: time, to new pods", new_pods, ratio, MOST_OF_NEW_PODS),
        ("... seconds more than torchrun", torchrun, behind, MOST_SECONDS_BEHIND_TORCHRUN),
    ]
    print("| Work | Muster | Against | Result | Target | |\n|---|---|---|---|---|---|")
    for title, theirs, result, most in rows:
        figures = f"{median(ours):.2f} s | {median(theirs):.2f} s | {result:.2f}"
        print(f"| {title} | {figures} | {most} | {'Met' if result <= most else '**Missed**'} |")
    return int(check and any(result > most for *_, result, most in rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.restarts", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    sys.exit(main(**vars(parser.parse_args())))
