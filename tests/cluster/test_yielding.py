"""Jobs that each hold a part of the nodes, with the real scheduler and no gang scheduler."""

from tests.cluster import images
from tests.cluster.nodes import NODES
from tests.support.ranks import ran_in_turn, run_from_deadlock, share_of_a_node


def test_three_jobs_that_each_hold_one_node_run_in_turn(cluster):
    jobs = run_from_deadlock(cluster, share_of_a_node(cluster, 0.55), image=images.BASE)

    for job in jobs:
        assert job.state == ("Succeeded", "Completed")
        assert (job.status.retries, job.status.disruptions) == (0, 0)
        assert {pod["spec"]["nodeName"] for pod in job.owned("Pod").values()} == NODES.keys()
    assert ran_in_turn(cluster.log(job.pod("worker-0")).splitlines() for job in jobs)
    assert any(job.status.tracking.roles["worker"].incarnations for job in jobs), "none yielded"
