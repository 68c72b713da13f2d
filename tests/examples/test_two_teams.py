"""The example of two teams with quotas. The test plays the kubelet."""

from dataclasses import replace

from tests.support.command import ROOT
from tests.support.in_process import cli
from tests.support.kueue.program import PROGRAM
from tests.support.world import JobHandle


def serve(world, namespace, name):
    """Move the world, its operator and the stand-in to a namespace, and return a job there."""
    world.namespace = world.kueue.runner.namespace = namespace
    if not world.get("ServiceAccount", "default"):
        world.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    world.options = replace(world.options, namespace=namespace)
    world.restart_operator()
    return JobHandle(world, "BatchJob", name, world.get("BatchJob", name)["metadata"]["uid"])


def test_the_job_that_has_to_borrow_waits_for_the_other_team(real_with_kueue):
    world, flags = real_with_kueue, ("--kubeconfig", real_with_kueue.kubeconfig)
    assert cli("submit", ROOT / "examples/two-teams", *flags).status == 0

    transcribe = serve(world, "speech", "transcribe")
    world.until(lambda: len(transcribe.pods()) == 4)
    label_images = serve(world, "vision", "label-images")
    world.until(lambda: "insufficient" in label_images.status.message)
    assert (label_images.status.reason, label_images.pods()) == ("Queued", [])
    if not PROGRAM:  # The stand-in has no cohorts, so it never lends.
        return

    assert "wait for quota" in cli("why", "label-images", "-n", "vision", *flags).text
    serve(world, "speech", "transcribe")
    world.run_all(transcribe)
    world.exit(transcribe.pod("0"), transcribe.pod("1"))
    serve(world, "vision", "label-images")
    world.until(lambda: len(label_images.pods()) == 6)
