import asyncio
import itertools

from muster.kube.resources import PERSISTENT_VOLUMES
from muster.local.storage.volume_paths import correct_volume_paths

PROVISIONED = {"pv.kubernetes.io/provisioned-by": "muster.dev/local"}


def volume(name, annotations):
    spec = {
        "capacity": {"storage": "1Mi"},
        "accessModes": ["ReadWriteOnce"],
        "persistentVolumeReclaimPolicy": "Retain",
        "claimRef": {"namespace": "default", "name": "out", "uid": "1"},
        "hostPath": {"path": f"/old/cluster/node/claims/{name}"},
    }
    return {"metadata": {"name": name, "annotations": annotations}, "spec": spec}


async def is_interrupted(kube, folder, answers):
    """Cancel the correction as soon as the server has carried out that many requests."""
    correcting, count = asyncio.create_task(correct_volume_paths(folder, kube)), itertools.count(1)
    kube.transport.on_answer = lambda *_: next(count) == answers and correcting.cancel()
    await asyncio.wait([correcting])
    kube.transport.on_answer = lambda *_: None
    return correcting.cancelled()


async def test_a_volume_follows_the_cluster_wherever_the_correction_is_interrupted(kube, tmp_path):
    before = await kube.create(PERSISTENT_VOLUMES, None, volume("pvc-moved", PROVISIONED))
    users_own = await kube.create(PERSISTENT_VOLUMES, None, volume("users-own", {}))

    for answers in itertools.count(1):
        (folder := tmp_path / str(answers)).mkdir()
        interrupted = await is_interrupted(kube, folder, answers)
        await correct_volume_paths(folder, kube)

        after = await kube.get(PERSISTENT_VOLUMES, None, "pvc-moved")
        path = str(folder / "node/claims/pvc-moved")
        assert after["spec"] == {**before["spec"], "hostPath": {"path": path, "type": ""}}
        assert after["metadata"]["finalizers"] == before["metadata"]["finalizers"]
        if not interrupted:
            break

    assert answers > 5
    assert await kube.get(PERSISTENT_VOLUMES, None, "users-own") == users_own
