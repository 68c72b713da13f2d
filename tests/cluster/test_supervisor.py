"""The supervisor in real containers that are locked down, bare, or short of memory."""

from muster.api import labels
from tests.cluster import images
from tests.cluster.harness import shell
from tests.support.jobs import pytorch_job, role

SUPERVISED = {"supervise": True, "restartScope": "Group", "cleanPodPolicy": "None"}
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1234,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
LEAVES_A_DAEMON = """
echo "attempt $MUSTER_ATTEMPT as $(id -u), $(cat /proc/[0-9]*/comm | grep -c sleep) daemons"
[ "$MUSTER_ATTEMPT" = 1 ] && exit
(trap '' TERM; setsid sleep 1000 &)
until grep -q sleep /proc/[0-9]*/comm; do :; done
exit 3
"""


def test_a_restart_in_place_in_a_restricted_namespace(cluster):
    enforce = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": enforce}})
    pod = {"automountServiceAccountToken": False}
    worker = shell(LEAVES_A_DAEMON, securityContext=RESTRICTED, pod=pod)
    job = cluster.submit(pytorch_job(Worker=worker, backoffLimit=1, **SUPERVISED))

    assert job.until_ended() == ("Succeeded", "Completed")
    assert job.log("worker-0").splitlines() == [
        "attempt 0 as 1234, 0 daemons",
        "muster: attempt 1 starts",
        "attempt 1 as 1234, 0 daemons",
    ]
    assert [each.exit_code for each in job.status.failures] == [3]


def test_an_image_without_python_or_a_shell_runs_unsupervised_at_no_charge(cluster):
    def submit(name, image):
        worker = role(restart="Never", image=image, command=["/bin/busybox", "echo", "ran"])
        return cluster.submit(pytorch_job(name, Worker=worker, backoffLimit=0, **SUPERVISED))

    jobs = {
        "no Python 3.8": submit("no-python", images.NO_PYTHON),
        "no /bin/sh": submit("no-shell", images.NO_SHELL),
    }
    for why, job in jobs.items():
        assert job.until_ended() == ("Succeeded", "Completed"), job.status.message
        assert (job.log("worker-0"), job.status.retries) == ("ran\n", 0)
        assert labels.SUPERVISED not in job.pod("worker-0")["metadata"]["annotations"]
        [warning] = [
            each["message"]
            for each in cluster.list("Event")
            if (each["involvedObject"]["name"], each["reason"]) == (job.name, "Unsupervised")
        ]
        assert why in warning


def test_a_memory_kill_is_named_and_the_next_failure_is_not_taken_for_one(cluster):
    script = "[ $MUSTER_ATTEMPT = 0 ] && exec python -c 'b\"x\" * 2**30'; kill -KILL $$$$"
    glutton = shell(script, resources={"limits": {"memory": "96Mi"}})
    job = cluster.submit(pytorch_job(Worker=glutton, backoffLimit=1, **SUPERVISED))

    assert job.until_ended() == ("Failed", "BackoffLimitExceeded")
    failures = [(each.reason, each.exit_code) for each in job.status.failures]
    assert sorted(failures) == [("Error", 137), ("OOMKilled", 137)]
