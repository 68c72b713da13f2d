"""What supervision costs: restarts in place of wide jobs, and one real supervisor."""

import asyncio
import hashlib
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from bench.speed import floor, jobs
from bench.speed.played_supervisors import PlayedSupervisor
from bench.speed.testbed import NAMESPACE, RESOURCES, Testbed, at_once
from bench.speed.work import Figures, Trial
from muster.api.fields import Json
from muster.kube.resources import CONFIG_MAPS, PODS, SERVICE_ACCOUNTS
from muster.local.ports import reserved_port
from muster.plan.objects.supervisor import FOLDER
from tests.support.channel import token_request
from tests.support.kubelet import Kubelet

NAME = "group"
IDLE_SECONDS = 50
"""Each long poll is renewed once in this time."""
OUTPUT_ROUNDS = 3
PRINTER = "import sys\nfor n in range(int(sys.argv[1]) * 10_000): print(f'{n:099}')"
"""It prints as many megabytes as its argument says, in numbered lines of 100 bytes."""


def _manifest(replicas: int) -> Json:
    scopes = {"restartScope": "Group", "serviceScope": "Group"}
    manifest = jobs.training("JAXJob", NAME, {"Worker": replicas}, **scopes)
    manifest["spec"]["runPolicy"] |= {"supervise": True, "backoffLimit": 3}
    return manifest


def endpoint_flags(port: int) -> list[str]:
    address = f"127.0.0.1:{port}"
    return [f"--supervisor-bind-address={address}", f"--supervisor-url=http://{address}"]


async def start_pod(testbed: Testbed, tokens: list[str], pod: Json) -> None:
    """Play the pod's kubelet, and add its supervisor's token to the list."""
    await Kubelet(testbed.write_pod_status).start(pod)
    path = SERVICE_ACCOUNTS.path(NAMESPACE, "default", "token")
    body = msgspec.json.encode(token_request(pod))
    issued = await testbed.client.transport.request("POST", path, body=body)
    tokens.append(msgspec.json.decode(issued)["status"]["token"])


@asynccontextmanager
async def _running_job(trial: Trial, replicas: int) -> AsyncIterator[tuple[int, list[str]]]:
    """Yield the port of the operator's endpoint, and a token for each pod."""
    testbed, tokens = trial.testbed, list[str]()

    with reserved_port(0) as port:
        await testbed.start(trial.contender, *endpoint_flags(port))
        await at_once(testbed.posts([_manifest(replicas)]), 1)
        await testbed.until_there_are(replicas)
        testbed.stop()
        pods = await testbed.client.list_all(PODS, NAMESPACE)
        await at_once((partial(start_pod, testbed, tokens, pod) for pod in pods), 32)
        # A new process has no memory to spare from creating the pods.
        await testbed.start(trial.contender, *endpoint_flags(port))
        await testbed.until(partial(_is_running, testbed, 0))
        await testbed.until_idle()
        yield port, tokens


async def _is_running(testbed: Testbed, retries: int) -> bool:
    status = (await testbed.client.get(RESOURCES["JAXJob"], NAMESPACE, NAME) or {})["status"]
    return (status["reason"], status.get("retries", 0)) == ("Running", retries)


async def in_place(trial: Trial, replicas: int) -> Figures:
    """Measure an operator with idle supervisors, and then the restart that one failure causes."""
    if trial.contender == "floor":
        return await _delete_and_post(trial, replicas)
    testbed, figures = trial.testbed, Figures()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with _running_job(trial, replicas) as (port, tokens):
        before, played = testbed.megabytes(), [PlayedSupervisor(port, each) for each in tokens]

        async def until_all_run(attempt: int) -> None:
            for each in played:
                while not (each.order and each.report.attempt == attempt):  # noqa: ASYNC110
                    await asyncio.sleep(0.002)

        try:
            for each in played:
                each.connect()
            await asyncio.wait_for(until_all_run(0), testbed.patience_seconds)
            await testbed.until_idle()
            cpu, seconds = testbed.cpu_seconds(), IDLE_SECONDS if replicas >= 5000 else 0.2
            await asyncio.sleep(seconds)
            idle = {
                "cores": (testbed.cpu_seconds() - cpu) / seconds,
                "memory each": (testbed.megabytes() - before) * 1024 / replicas,
            }
            async with trial.measured(figures):
                played[-1].fail()
                await asyncio.wait_for(until_all_run(1), testbed.patience_seconds)
            await testbed.until(partial(_is_running, testbed, 1))
        finally:
            for each in played:
                each.close()
    events = figures.get("writes to events", 0)
    return figures | idle | {"writes": figures["writes"] - events, "events": events}


async def _delete_and_post(trial: Trial, replicas: int) -> Figures:
    pods = [each for each in jobs.rendered(_manifest(replicas)) if each["kind"] == "Pod"]
    figures = Figures()
    async with floor.connect(trial.testbed, trial.floor_width) as bare:
        deletions, creations = bare.deletions(pods), bare.creations(pods)
        await bare.send(creations)
        async with trial.measured(figures):
            await bare.send(deletions)
            await bare.send(creations)
    return figures


async def one_supervisor(trial: Trial, megabytes: int) -> Figures:
    """Run the real supervisor as a process, from its pod's command and its job's ConfigMap."""
    client = trial.testbed.client
    async with _running_job(trial, 1) as (_, [token]):
        [pod] = await client.list_all(PODS, NAMESPACE)
        files = (await client.get(CONFIG_MAPS, NAMESPACE, f"{NAME}-jaxjob-supervisor") or {})[
            "data"
        ]
        with tempfile.TemporaryDirectory() as folder:
            words = pod["spec"]["containers"][0]["command"]
            start = [word.replace(FOLDER, folder) for word in words[: words.index("--")]]
            start += [f"--termination-log={folder}/log", f"--state-folder={folder}"]
            files |= {"token": token, "log": ""}
            return await asyncio.to_thread(_measure, Path(folder), files, start, megabytes)


def _measure(folder: Path, files: dict[str, str], start: list[str], megabytes: int) -> Figures:
    for name, text in files.items():
        (folder / name).write_text(text)
    printer = [sys.executable, "-I", "-c", PRINTER, str(megabytes)]
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    alone, supervised = [], []
    for _ in range(OUTPUT_ROUNDS):
        alone.append(_read_output(printer, variables))
        supervised.append(_read_output([*start, "--", *printer], variables))
    if len({digest for _, digest in [*alone, *supervised]}) != 1:
        raise SystemExit("the supervisor has lost or reordered output")

    waiter = [*start, "--", "sh", "-c", "echo started; exec sleep 3600"]
    with subprocess.Popen(waiter, env=variables, stdout=subprocess.PIPE) as supervisor:
        assert supervisor.stdout
        supervisor.stdout.readline()
        time.sleep(0.5)  # Its first report is part of the start.
        process, seconds = Path(f"/proc/{supervisor.pid}"), IDLE_SECONDS * megabytes / 200
        cpu = _cpu_seconds(process)
        time.sleep(seconds)
        percent = 100 * (_cpu_seconds(process) - cpu) / seconds
        peak = int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        supervisor.terminate()
    return {
        "memory": peak,
        "percent": percent,
        "seconds": median(seconds for seconds, _ in supervised),
        "seconds alone": median(seconds for seconds, _ in alone),
    }


def _read_output(command: list[str], variables: dict[str, str]) -> tuple[float, bytes]:
    """Return the time from the start until the exit, and a digest of all that was printed."""
    began, digest = time.monotonic(), hashlib.sha256()
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout
        while chunk := process.stdout.read(1 << 20):
            digest.update(chunk)
    if process.returncode:
        raise SystemExit(f"the command that prints has exited with {process.returncode}")
    return time.monotonic() - began, digest.digest()


def _cpu_seconds(process: Path) -> float:
    """The scheduler counts nanoseconds, and an idle supervisor uses less than one clock tick."""
    threads = process.glob("task/*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9
