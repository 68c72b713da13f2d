"""The jobs of a concurrency group take turns."""

from tests.support.jobs import after, jax_job, role, tf_job

WAITING = "Created", "WaitingForTurn"
STARTING = "Created", "Starting"


def turns(limit=1, group="sweep"):
    return {"concurrency": {"group": group, "limit": limit}}


def finish(world, job, code=0):
    world.run_all(job)
    world.exit(*job.owned("Pod").values(), code=code)


def test_jobs_of_any_kind_start_only_while_fewer_than_the_limit_have_started(world):
    a = world.submit(jax_job("a", Worker=1, **turns(2)))
    b = world.submit(after("b", runPolicy=turns(2)))
    c = world.submit(tf_job("c", Worker=1, **turns(2)))
    d = world.submit(jax_job("d", Worker=1, **turns(2)))
    assert [job.state for job in (a, b, c, d)] == [STARTING, STARTING, WAITING, WAITING]
    assert (c.pods(), c.services(), c.status.start_time) == ([], [], None)
    assert "the group sweep" in c.status.message
    assert not c.event("WaitingForTurn")[0].warning

    world.restart_operator()
    finish(world, b, code=1)
    assert (c.state, d.state) == (STARTING, WAITING)
    finish(world, a)
    assert d.state == STARTING


def test_the_oldest_goes_first_whatever_its_name(paper):
    jobs = []
    for name in "dcab":
        jobs.append(paper.submit(jax_job(name, Worker=1, **turns())))
        paper.pass_time(1)

    for position, job in enumerate(jobs):
        assert [each.name for each in jobs[position:] if each.pods()] == [job.name]
        finish(paper, job)


def test_other_groups_and_jobs_without_one_are_not_held_back(paper):
    policies = {"a": turns(), "b": turns(group="other"), "c": {}}
    jobs = [paper.submit(jax_job(name, Worker=1, **each)) for name, each in policies.items()]
    assert [job.state for job in jobs] == [STARTING] * 3


def test_a_suspended_job_gives_its_turn_back_once_its_pods_have_stopped(world):
    a, b = (world.submit(jax_job(name, Worker=1, **turns())) for name in "ab")
    world.run_all(a)
    world.hold_termination(pod := a.pod("worker-0"))
    a.suspend()
    assert b.state == WAITING
    world.finish_termination(pod)
    assert b.state == STARTING

    a.resume()
    assert (a.status.reason, a.pods()) == ("WaitingForTurn", [])
    finish(world, b)
    assert a.pods() == ["worker-0"]


def test_a_job_that_is_created_suspended_is_passed(paper):
    paper.submit(jax_job("a", Worker=1, suspend=True, **turns()))
    assert paper.submit(jax_job("b", Worker=1, **turns())).state == STARTING


def test_a_job_that_waits_for_a_dependency_holds_no_turn(paper):
    second = paper.submit(after("a", "b", runPolicy=turns()))
    paper.pass_time(1)
    first, third = (paper.submit(after(name, runPolicy=turns())) for name in "bc")
    assert (second.status.reason, first.state) == ("WaitingForDependency", STARTING)

    finish(paper, first)
    assert (second.state, third.state) == (STARTING, WAITING)


def test_a_job_keeps_its_turn_through_a_restart(paper):
    a = paper.submit(jax_job("a", Worker=2, restartScope="Group", **turns()))
    b = paper.submit(jax_job("b", Worker=1, **turns()))
    paper.run_all(a)
    paper.evict(a.pod("worker-0"))
    assert (len(a.pods(attempt=1)), b.state) == (2, WAITING)


def test_a_failed_job_holds_its_turn_until_its_other_pods_have_stopped(paper):
    a = paper.submit(jax_job("a", Worker=role(2, "Never"), **turns()))
    b = paper.submit(jax_job("b", Worker=1, **turns()))
    paper.run_all(a)
    paper.hold_termination(survivor := a.pod("worker-1"))
    paper.exit(a.pod("worker-0"), code=1)
    assert (a.state[0], b.state) == ("Failed", WAITING)

    paper.finish_termination(survivor)
    assert b.state == STARTING


def test_deleting_a_job_frees_its_turn_or_its_place(paper):
    *_, c = (paper.submit(jax_job(name, Worker=1, **turns())) for name in "abc")
    paper.delete("JAXJob", "b")
    paper.settle()
    assert c.state == WAITING
    paper.delete("JAXJob", "a")
    paper.settle()
    assert c.state == STARTING


def test_the_next_job_waits_for_the_pods_of_a_deleted_one(paper):
    a, b = (paper.submit(jax_job(name, Worker=1, **turns())) for name in "ab")
    paper.run_all(a)
    paper.hold_termination(slow := a.pod("worker-0"))
    paper.delete("JAXJob", "a")
    paper.settle()
    assert b.state == WAITING

    paper.finish_termination(slow)
    assert b.state == STARTING


def test_raising_the_limit_or_leaving_the_group_starts_a_job(paper):
    _, b, c = (paper.submit(jax_job(name, Worker=1, **turns())) for name in "abc")
    b.edit(runPolicy=turns(2))
    assert (b.state, c.state) == (STARTING, WAITING)
    c.edit(runPolicy={"concurrency": None})
    assert c.state == STARTING


def test_a_running_job_that_joins_a_group_goes_on_and_counts(paper):
    a, b = paper.submit(jax_job("a", Worker=1, **turns())), paper.submit(jax_job("b", Worker=1))
    paper.run_all(b)
    b.edit(runPolicy=turns())
    c = paper.submit(jax_job("c", Worker=1, **turns()))

    finish(paper, a)
    assert (b.state, c.state) == (("Running", "Running"), WAITING)


def test_the_wait_for_a_turn_counts_towards_no_deadline(paper):
    deadlines = {"activeDeadlineSeconds": 30, "startupDeadlineSeconds": 30}
    a = paper.submit(jax_job("a", Worker=1, **turns()))
    b = paper.submit(jax_job("b", Worker=1, **turns(), **deadlines))
    paper.pass_time(3600)
    finish(paper, a)
    paper.pass_time(29)
    assert b.state == STARTING
