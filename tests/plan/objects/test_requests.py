"""What a gang asks for."""

from muster.plan.objects.requests import total_requests
from tests.support.jobs import read, role, tf_job


def asking(name="helper", **requests):
    return {"name": name, "image": "helper:1", "resources": {"requests": requests}}


def total(pods=100, **roles):
    return total_requests(read(tf_job(**roles)).populated_roles, pods)


def test_requests_are_added_over_containers_replicas_and_roles():
    server = role(resources={"requests": {"cpu": "250m", "memory": "512Mi"}})
    worker = role(3, resources={"requests": {"cpu": 1, "memory": "1Gi"}})
    worker["template"]["spec"]["containers"].append(asking(cpu="0.1"))
    assert total(PS=server, Worker=worker) == {"cpu": "3550m", "memory": "3584Mi"}


def test_a_limit_counts_for_each_resource_that_has_no_request():
    resources = {"requests": {"cpu": 1}, "limits": {"cpu": 4, "example.com/gpu": 512}}
    assert total(Worker=role(2, resources=resources)) == {"cpu": "2", "example.com/gpu": "1024"}


def test_only_the_first_pods_count():
    server = role(resources={"requests": {"memory": "1G"}})
    worker = role(5, resources={"requests": {"cpu": 1}})
    assert total(3, PS=server, Worker=worker) == {"memory": "1G", "cpu": "2"}
    assert total(1, PS=server, Worker=worker) == {"memory": "1G"}


def test_an_init_container_counts_where_it_needs_more_than_the_rest():
    pod = {"initContainers": [asking("a", cpu=1, memory="8Gi"), asking("b", memory="4Gi")]}
    worker = role(pod=pod, resources={"requests": {"cpu": 2, "memory": "1Gi"}})
    assert total(Worker=worker) == {"cpu": "2", "memory": "8Gi"}


def test_a_native_sidecar_adds_to_all_that_starts_after_it():
    proxy = asking("proxy", cpu=1, memory="1Gi") | {"restartPolicy": "Always"}
    pod = {"initContainers": [asking("a", cpu=3), proxy, asking("b", memory="4Gi")]}
    worker = role(pod=pod, resources={"requests": {"cpu": "2500m"}})
    assert total(Worker=worker) == {"cpu": "3500m", "memory": "5Gi"}


def test_a_pods_own_requests_replace_its_containers_and_its_overhead_is_added():
    pod = {"resources": {"requests": {"cpu": 4}, "limits": {"memory": "2Gi"}}}
    worker = role(pod=pod | {"overhead": {"cpu": "250m"}}, resources={"requests": {"cpu": 1}})
    assert total(Worker=worker) == {"cpu": "4250m", "memory": "2Gi"}


def test_what_is_no_quantity_is_left_for_the_api_server_to_refuse():
    assert total(Worker=role(resources={"requests": {"cpu": "lots"}})) == {}
