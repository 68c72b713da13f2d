from muster.kube.resources import EVENTS
from tests.local.node.harness import container, end_of, status_of
from tests.support.waiting import until

POLITE = "trap 'exit 0' TERM; echo up; while :; do sleep 0.05; done"
HELD = {"finalizers": ["test.muster.dev/held"]}


async def killings(cluster, pod):
    fields = f"reason=Killing,involvedObject.uid={pod['metadata']['uid']}"
    return await cluster.client.list_all(EVENTS, cluster.namespace, fields=fields)


async def test_deletion_records_killing_for_the_containers_that_still_ran(cluster):
    sidecar = container("sleep 600", "side", restartPolicy="Always")
    pod = await cluster.start(
        container(POLITE), container("true", "done"), initContainers=[sidecar], metadata=HELD
    )
    await cluster.printed("up")
    await cluster.until(lambda pod: "terminated" in status_of(pod, "done")["state"])

    await cluster.delete()
    ended = await cluster.finished()

    # The events are there as soon as the status is, so this does not wait for them.
    events = {each["involvedObject"]["fieldPath"]: each for each in await killings(cluster, pod)}
    assert sorted(events) == ["spec.containers{main}", "spec.initContainers{side}"]
    event = events["spec.containers{main}"]
    assert (event["type"], event["message"]) == ("Normal", "Stopping container main")
    assert event["source"] == {"component": "kubelet", "host": "local"}
    assert event["firstTimestamp"] == event["lastTimestamp"] <= end_of(ended)["finishedAt"]


async def test_deleting_a_pod_that_has_succeeded_records_nothing(cluster):
    pod = await cluster.start(container("true"), metadata=HELD)
    await cluster.finished()

    await cluster.delete()
    await cluster.output(container("true"), name="later")

    assert await killings(cluster, pod) == []


async def test_a_container_with_no_grace_period_gets_its_event_too(cluster):
    pod = await cluster.start(container(POLITE), metadata=HELD)
    await cluster.printed("up")

    await cluster.delete(grace_seconds=0)

    assert len(await until(lambda: killings(cluster, pod))) == 1


async def test_a_failed_liveness_probe_records_killing(cluster):
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1}
    pod = await cluster.start(container(POLITE, livenessProbe=probe))
    await cluster.finished()

    assert [each["message"] for each in await killings(cluster, pod)] == ["Stopping container main"]
