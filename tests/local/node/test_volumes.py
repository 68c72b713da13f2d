"""Volumes, at paths that the host need not have and never gets."""

import os
import uuid
from pathlib import Path

import pytest

from muster.kube.resources import CONFIG_MAPS, PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, SECRETS
from tests.local.node.harness import container, env, python
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("isolated")


def at(path, name="v", **fields):
    return {"name": name, "mountPath": str(path), **fields}


def volume(name="v", **source):
    return {"name": name, **source}


@pytest.mark.parametrize("parent", ["/", "/etc", "/usr/share", "/var/run", "/dev/shm", "/root"])
async def test_containers_share_an_empty_dir_and_the_host_sees_nothing(cluster, parent):
    top = Path(parent, uuid.uuid4().hex)
    mounts = {"volumeMounts": [at(top / "deep")]}
    output = await cluster.output(
        container(f"cat {top}/deep/note; grep -c ^root: /etc/passwd", **mounts),
        initContainers=[container(f"echo hello >{top}/deep/note", "writer", **mounts)],
        volumes=[volume(emptyDir={})],
    )
    assert output == "hello\n1\n"
    assert not os.access(top, os.F_OK)


async def test_a_memory_volume_replaces_dev_shm(cluster):
    main = container("stat -f -c %T /dev/shm; ls -A /dev/shm", volumeMounts=[at("/dev/shm")])
    assert await cluster.output(main, volumes=[volume(emptyDir={"medium": "Memory"})]) == "tmpfs\n"


async def test_a_volume_does_not_hide_the_users_folder(cluster, node):
    main = container("echo kept >kept", volumeMounts=[at(node.workdir.parent)])
    await cluster.output(main, volumes=[volume(emptyDir={})])
    assert (node.workdir / "kept").read_text() == "kept\n"


async def test_a_mount_point_in_the_users_folder_must_exist_so_that_no_output_is_lost(
    cluster, node
):
    main = container("touch model", volumeMounts=[at(node.workdir / "data")])
    await cluster.start(main, volumes=[volume(emptyDir={})])
    assert "create it" in await cluster.waiting("CreateContainerConfigError")

    (node.workdir / "data").mkdir()
    await cluster.result()
    assert (node.workdir / "model").exists()


async def test_a_missing_working_dir_is_made_for_the_container_alone(cluster):
    folder = f"/opt/{uuid.uuid4().hex}"
    assert await cluster.output(container("touch a; pwd", workingDir=folder)) == folder + "\n"
    assert not os.access(folder, os.F_OK)


async def test_files_beside_a_made_up_mount_point_are_kept(cluster, tmp_path):
    (tmp_path / "old").write_text("old")
    (tmp_path / "latest").symlink_to("old")
    script = f"""cd {tmp_path}; mkdir run; echo weights >run/model; touch done; ln -sfn run latest
        echo note >made/note; echo scratch >made/data/scratch"""
    main = container(script, volumeMounts=[at(tmp_path / "made/data")])
    await cluster.output(main, volumes=[volume(emptyDir={})])

    found = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert found == {"old", "latest", "run", "run/model", "done", "made", "made/note"}
    assert (tmp_path / "latest/model").read_text() == "weights\n"
    assert (tmp_path / "old").read_text() == "old"


async def test_files_in_a_missing_working_dir_among_the_users_files_are_kept(cluster, tmp_path):
    for rank in "01":
        main = container(f"mkdir -p out; touch out/{rank}", workingDir=str(tmp_path / "results"))
        await cluster.start(main, name=f"rank-{rank}")
    for rank in "01":
        await cluster.result(f"rank-{rank}")
    assert sorted(path.name for path in (tmp_path / "results/out").iterdir()) == ["0", "1"]


async def test_a_host_path_over_the_users_folder_keeps_its_new_files(cluster, node, tmp_path):
    main = container(f"touch {node.workdir.parent}/model", volumeMounts=[at(node.workdir.parent)])
    await cluster.output(main, volumes=[volume(hostPath={"path": str(tmp_path)})])
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


async def test_a_working_dir_in_a_host_path_must_exist_so_that_no_output_is_lost(cluster, tmp_path):
    main = container("touch model", workingDir="/data/run", volumeMounts=[at("/data")])
    await cluster.start(main, volumes=[volume(hostPath={"path": str(tmp_path)})])
    message = await cluster.waiting("CreateContainerConfigError")
    assert message == f"{tmp_path}/run is needed as the workingDir; create it"

    (tmp_path / "run").mkdir()
    await cluster.result()
    assert (tmp_path / "run/model").exists()


async def test_a_working_dir_in_the_users_folder_must_exist_too(cluster, node):
    await cluster.start(container("touch model", workingDir="results"))
    assert "create it" in await cluster.waiting("CreateContainerConfigError")

    (node.workdir / "results").mkdir()
    await cluster.result()
    assert (node.workdir / "results/model").exists()


async def test_devices_and_terminals_work(cluster):
    code = "import os; os.openpty(); open('/dev/stdout', 'w').write(open('/dev/zero').read(1))"
    assert await cluster.output(python(code)) == "\0"


async def test_a_config_map_is_a_folder_of_read_only_files(cluster):
    await cluster.create(CONFIG_MAPS, "code", data={"run": "#!/bin/sh\necho ran"})
    main = container("/train/run; touch /train/new 2>&- || echo no", volumeMounts=[at("/train")])
    volumes = [volume(configMap={"name": "code", "defaultMode": 0o755})]
    assert await cluster.output(main, volumes=volumes) == "ran\nno\n"


async def test_a_running_container_sees_its_config_map_change(cluster):
    await cluster.create(CONFIG_MAPS, "settings", data={"rate": "1", "old": ""})
    script = "echo started; until grep -q 2 /s/rate; do sleep 0.05; done; ls /s"
    volumes = [volume(configMap={"name": "settings"})]
    await cluster.start(container(script, volumeMounts=[at("/s")]), volumes=volumes)
    await cluster.printed("started")
    change = {"data": {"rate": "2", "old": None}}
    await cluster.client.patch(CONFIG_MAPS, cluster.namespace, "settings", change)
    assert await cluster.result() == "started\nrate\n"


async def test_a_projection_combines_sources_and_a_sub_path_picks_one_file(cluster):
    await cluster.create(SECRETS, "login", stringData={"token": "abc", "other": "x"})
    sources = [
        {"secret": {"name": "login", "items": [{"key": "token", "path": "auth/token"}]}},
        {"configMap": {"name": "absent", "optional": True}},
        {"downwardAPI": {"items": [{"path": "l", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
    ]
    main = container(
        "cd /info; find . -type f | sort; cat l /etc/token",
        volumeMounts=[at("/info"), at("/etc/token", subPath="auth/token")],
    )
    output = await cluster.output(main, volumes=[volume(projected={"sources": sources})])
    assert output == './auth/token\n./l\nname="pod"abc'


async def test_one_volume_can_be_mounted_inside_another(cluster):
    await cluster.create(CONFIG_MAPS, "settings", data={"a": "1"})
    mounts = [at("/data/config", "inner"), at("/data")]
    output = await cluster.output(
        container("cat /data/copy", volumeMounts=mounts),
        initContainers=[container("cp /data/config/a /data/copy", "copier", volumeMounts=mounts)],
        volumes=[volume(emptyDir={}), volume("inner", configMap={"name": "settings"})],
    )
    assert output == "1"


async def test_a_host_path_is_writable_unless_mounted_read_only(cluster, tmp_path):
    main = container(
        "touch /out/a; touch /in/b 2>&-; ls /in",
        volumeMounts=[at("/out"), at("/in", readOnly=True)],
    )
    assert await cluster.output(main, volumes=[volume(hostPath={"path": str(tmp_path)})]) == "a\n"
    assert (tmp_path / "a").exists()


async def test_nothing_is_created_on_the_host_for_a_host_path(cluster, tmp_path):
    source = {"path": str(tmp_path / "out"), "type": "DirectoryOrCreate"}
    main = container("true", volumeMounts=[at("/out"), at("/out/tmp", "inner")])
    await cluster.start(main, volumes=[volume(hostPath=source), volume("inner", emptyDir={})])

    for missing in tmp_path / "out", tmp_path / "out" / "tmp":
        await until(
            lambda: cluster.waiting("CreateContainerConfigError"),
            lambda message, missing=missing: f"{missing} " in message,
        )
        missing.mkdir()
    await cluster.result()


async def test_a_claim_keeps_its_files_from_pod_to_pod_until_it_is_deleted(cluster, node):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    claim = (await cluster.create(PERSISTENT_VOLUME_CLAIMS, "data", spec=spec))["metadata"]
    volumes = [volume(persistentVolumeClaim={"claimName": "data"})]
    writer = container(
        "echo saved >/out/model",
        env=env(RUN="first"),
        volumeMounts=[at("/out", subPathExpr="runs/$(RUN)")],
    )
    await cluster.output(writer, name="writer", volumes=volumes)
    reader = container("cat /data/runs/first/model", volumeMounts=[at("/data")])
    assert await cluster.output(reader, volumes=volumes) == "saved\n"

    await cluster.delete("writer")
    await cluster.delete()
    await cluster.client.delete(
        PERSISTENT_VOLUME_CLAIMS, cluster.namespace, "data", uid=claim["uid"]
    )
    await until(lambda: cluster.client.list_all(PERSISTENT_VOLUMES), lambda found: not found)
    assert not any(node.folder.glob("node/claims/*"))


async def test_a_sub_path_cannot_lead_out_of_its_volume(cluster):
    main = container("true", env=env(UP="../.."), volumeMounts=[at("/x", subPathExpr="$(UP)")])
    await cluster.start(main, volumes=[volume(emptyDir={})])
    assert "leads out of the volume" in await cluster.waiting("CreateContainerError")


async def test_an_unsupported_volume_is_named(cluster):
    nfs = volume(nfs={"server": "files.invalid", "path": "/"})
    await cluster.start(container("true", volumeMounts=[at("/data")]), volumes=[nfs])
    message = await cluster.waiting("CreateContainerError")
    assert message.startswith('volume "v": the local node has no nfs volumes')
