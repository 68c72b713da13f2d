"""Progress and `Diverged` in real containers, whose kubelet carries the last step."""

from tests.cluster.harness import shell
from tests.support.jobs import pytorch_job

# If the kubelet expanded `$(RANK)`, this would no longer match up to the end of the line.
PATTERN = r"step (?P<step>\d+)/(?P<total>\d+) loss (?P<loss>\S+?)$(RANK){0}"
TURNS_NAN = """python -c '
for step, loss in enumerate([0.9, 0.8] + [float("inf") * 0] * 3, 1):
    print(f"step {step}/5 loss {loss}")
'"""
WARNING = "worker-0 diverged at step 3: its loss was nan"


def test_a_nan_loss_just_before_exit_0_is_a_warning_or_a_failure_by_rule(cluster):
    def submit(name, **policy):
        policy |= {"supervise": True, "progressPattern": PATTERN}
        return cluster.submit(pytorch_job(name, Worker=shell(TURNS_NAN), **policy))

    rules = [{"reasons": ["Diverged"], "action": "Fail"}]
    warned = submit("warned")
    failed = submit("failed", failureRules=rules, restartScope="Group")

    assert warned.until_ended() == ("Succeeded", "Completed")
    progress = warned.status.progress
    assert (progress.step, progress.percent, progress.metrics) == (5, 100, {"loss": "nan"})
    assert warned.status.message.endswith(WARNING)
    assert failed.until_ended() == ("Failed", "FailureRule")
    assert failed.status.last_failure == WARNING
