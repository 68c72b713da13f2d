"""A job whose processes really wait for one another, so that a part of it gets nothing done."""

from contextlib import suppress
from itertools import pairwise

from muster import quantities
from muster.kube.errors import ApiError
from tests.support.jobs import jax_job, role
from tests.support.waiting import eventually
from tests.support.world import JobHandle, name_of

PROGRAM = """
import os, signal, socket, sys, time

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
host, port = os.environ["COORDINATOR_ADDRESS"], int(os.environ["COORDINATOR_PORT"])

def connect():
    while True:
        try:
            return socket.create_connection((host, port))
        except OSError:
            time.sleep(0.2)

if os.environ["PROCESS_ID"] == "0":
    server = socket.create_server(("", port))
    peers = [server.accept()[0] for _ in range(int(os.environ["NUM_PROCESSES"]) - 1)]
    for peer in peers:
        peer.send(b"!")
else:
    assert connect().recv(1)
print("met at", time.time())
time.sleep(float(sys.argv[1]))
print("done at", time.time())
"""


def meeting(name, millicores, seconds, *, pod=None, image="none", **policy):
    """Three ranks in Group scope, which work for that long once all of them have met."""
    worker = role(
        3,
        pod=pod,
        image=image,
        command=["python3", "-c", PROGRAM, str(seconds)],
        resources={"requests": {"cpu": f"{millicores}m"}},
    )
    return jax_job(name, Worker=worker, restartScope="Group", **policy)


def ran_in_turn(logs):
    """Given the lines that one rank of each job printed."""
    spans = sorted([float(line.split()[-1]) for line in lines] for lines in logs)
    return all(done <= met for (_, done), (met, _) in pairwise(spans))


def share_of_a_node(api, share):
    """In millicores."""
    return int(quantities.parse(api.list("Node")[0]["status"]["allocatable"]["cpu"]) * 1000 * share)


def run_from_deadlock(api, millicores, **options):
    """Give each of three jobs one of a cluster's three places, and return them when they end.

    Scheduling gates make the scheduler see the pods in that order. They have no other part.
    """
    options |= {"pod": {"schedulingGates": [{"name": "example.org/order"}]}, "backoffLimit": 0}
    options |= {"schedulingPolicy": {"scheduleTimeoutSeconds": 1}}
    stored = [api.create(meeting(name, millicores, 1, **options)) for name in "abc"]
    jobs = [JobHandle(api, "JAXJob", name_of(each), each["metadata"]["uid"]) for each in stored]

    def release(name):
        api.patch("Pod", name, {"spec": {"schedulingGates": None}})

    def have_ended():
        for pod in api.list("Pod"):
            if pod["spec"].get("schedulingGates") and "deletionTimestamp" not in pod["metadata"]:
                with suppress(ApiError):  # Its job has just yielded.
                    release(name_of(pod))
        return all(job.status.ending for job in jobs)

    eventually(lambda: len(api.list("Pod")) == 9)
    for job in jobs:
        release(f"{job.name}-worker-0")
    eventually(lambda: all(job.pod("worker-0")["spec"].get("nodeName") for job in jobs))
    eventually(have_ended)
    return jobs
