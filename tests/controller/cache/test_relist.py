"""What a deletion and a schedule's run ask of the API server does not grow with the namespace."""

import json

import pytest

from muster.controller.cache.relist import FEW_JOBS
from tests.support import paper as paper_module
from tests.support.jobs import after, batch_job, scheduled_job, tf_job
from tests.support.memory_api import kind_at


def add_others(world, count):
    with world.one_step():
        for number in range(count):
            world.create(tf_job(f"other-{number}", Worker=1, suspend=True))
            world.create(batch_job(f"others-{number}", suspend=True))


@pytest.fixture
def lists(paper, monkeypatch):
    """The kind of each list, and how many objects the server had to go through for it."""
    seen, respond = [], paper_module.respond

    def counting(store, method, path, query, *rest):
        if "limit" in query:
            stored = len(store.list(kind_at(path)))
            seen.append((kind_at(path), min(stored, query["limit"])))
        return respond(store, method, path, query, *rest)

    monkeypatch.setattr(paper_module, "respond", counting)
    return seen


def run_short_job(world, name):
    job = world.submit(batch_job(name, ttlSecondsAfterFinished=0))
    world.run_all(job)
    world.exit(job.pod("0"))
    world.until(lambda: job.stored is None)


def test_a_deletion_reads_one_short_page_of_each_other_kind(paper, lists):
    add_others(paper, 2 * FEW_JOBS)
    run_short_job(paper, "short")
    assert [each for each in lists if each[1]] == [("TFJob", FEW_JOBS)]


def test_a_dependent_that_a_deaf_watch_has_missed_is_found_without_a_whole_list(paper, lists):
    add_others(paper, 2 * FEW_JOBS)
    paper.operator.deaf_kinds.add("TFJob")
    dependent = paper.submit(tf_job("z", Worker=1, runAfter=[{"name": "short"}]))
    assert "status" not in dependent.stored

    run_short_job(paper, "short")
    assert dependent.pods() == ["worker-0"]
    assert [each for each in lists if each[1]] == [("TFJob", FEW_JOBS)]


def test_the_count_of_jobs_shows_a_dependent_that_the_servers_own_cache_lacks(paper, monkeypatch):
    add_others(paper, 2 * FEW_JOBS)
    paper.operator.deaf_kinds.add("TFJob")
    monkeypatch.setattr(paper_module, "watch_event", lambda change, query: None)
    dependent = paper.submit(tf_job("z", Worker=1, runAfter=[{"name": "short"}]))

    run_short_job(paper, "short")
    assert dependent.pods() == ["worker-0"]


def test_the_real_server_shows_that_a_quiet_kind_has_no_more_jobs_without_listing_it(real):
    add_others(real, FEW_JOBS + 1)
    listed = []

    async def count_listed(method, path, send):
        answer = await send()
        if method == "GET" and path.endswith("jobs"):
            listed.append(len(json.loads(answer)["items"] or ()))
        return answer

    real.intercept = count_listed
    run_short_job(real, "short")
    assert max(listed) == FEW_JOBS


@pytest.mark.parametrize("policy", ["Allow", "Forbid", "Replace"])
def test_a_run_lists_no_kind_of_job_in_full(paper, lists, policy):
    add_others(paper, 2 * FEW_JOBS)
    steps = after("a"), after("b")
    paper.submit(scheduled_job(*steps, concurrencyPolicy=policy, successfulJobsHistoryLimit=0))
    paper.pass_time(60)
    paper.run(*paper.list("Pod"))
    paper.exit(*paper.list("Pod"))

    assert paper.get("ScheduledJob", "s")["status"]["tracking"]["lastResult"].endswith("succeeded")
    assert len(paper.list("BatchJob")) == 2 * FEW_JOBS
    assert [each for each in lists if each[1]] == [("TFJob", FEW_JOBS)]
    assert lists.count(("Pod", 0)) == (policy != "Allow")
