"""`status.progress`: whose it is, when it is written, and what a restart does to it."""

from collections import Counter
from math import inf

from muster.model import progress_history
from tests.plan.supervision.jobs import RANKS, all_at, new_pods, running, trainer, trains
from tests.plan.supervision.progress import reports
from tests.support.jobs import batch_job


def shown(job):
    progress = job.status.progress
    return progress and (progress.step, progress.percent, progress.eta_seconds)


def test_progress_is_written_at_first_then_every_ten_seconds_and_at_the_end(world):
    job = running(world)
    reports(world, job.pod("master-0"), 100, metrics={"loss": "2.5"})
    assert (shown(job), job.status.progress.metrics) == ((100, 10, None), {"loss": "2.5"})

    before = world.store.version
    for step in range(101, 111):
        world.pass_time(1)
        reports(world, job.pod("master-0"), step, pace=1.0)
    assert world.store.version == before
    world.pass_time(0.2)
    assert (shown(job), world.store.version) == ((110, 11, 890), before + 1)

    reports(world, job.pod("master-0"), 1000, pace=1.0, metrics={"loss": "0.5"})
    world.exit(job.pod("master-0"))
    assert (job.status.ending, shown(job)) == ("Succeeded", (1000, 100, None))
    history = progress_history.points(job.status.progress.history)
    assert [each[1:] for each in history] == [(100, 2.5), (110, None), (1000, 0.5)]


def test_the_leader_takes_over_and_only_its_poll_is_short(world):
    job = running(world)
    reports(world, job.pod("worker-1"), 5)
    assert 9 < reports(world, job.pod("master-0"), 7) < 10  # It is asked again before the write.
    assert shown(job)[0] == 5
    world.pass_time(11)
    assert shown(job)[0] == 7

    before = world.store.version
    assert reports(world, job.pod("worker-1"), 99, settle=False) == inf
    assert not world.operator._due
    world.pass_time(60)
    assert world.store.version == before
    assert reports(world, job.pod("master-0"), 8) == 5


def test_a_restart_goes_back_to_the_checkpoint_and_counts_the_redone_time(world):
    job = running(world)
    world.pass_time(1000)
    reports(world, job.pod("master-0"), 400, pace=2.0, origin=0)
    world.pass_time(5)
    reports(world, job.pod("master-0"), 450, pace=2.0, origin=0)
    world.exit(job.pod("worker-1"), code=1)
    assert (world.commands(job), shown(job)) == (all_at(1), (450, 45, 1100))

    world.restart_operator()
    world.pass_time(20)
    reports(world, job.pod("master-0"), None, metrics={"eval_loss": "1"})
    world.pass_time(20)
    assert shown(job) == (450, 45, 1100)

    reports(world, job.pod("master-0"), 310)
    world.pass_time(11)
    assert (shown(job), job.status.time_spent.redone_seconds) == ((310, 31, 1380), 0)
    for step in (320, 330):
        world.restart_operator()
        reports(world, job.pod("master-0"), step, pace=1.0, origin=300)
        assert shown(job)[0] == step - 10
        world.pass_time(11)
        assert (shown(job)[2], job.status.time_spent.redone_seconds) == (1000 - step, 300)

    job.suspend()
    assert shown(job) == (330, 33, None)


def test_many_jobs_take_turns_from_the_first_burst(world):
    with world.one_step():
        jobs = [world.submit(trainer(name=f"j{n}", Worker=trains(0))) for n in range(24)]
    world.run(*(pods := [job.pod("master-0") for job in jobs]))
    for pod in pods:
        reports(world, pod, 1, settle=False)
    world.settle()
    world.jump_clock(5)  # The operator was too busy for the turns that it had booked.

    writes, before = Counter(), world.store.version - sum(bool(shown(job)) for job in jobs)
    for half_second in range(8):
        writes[half_second // 2] += world.store.version - before
        before = world.store.version
        world.pass_time(0.5)
    assert (sum(writes.values()), max(writes.values()) <= 10) == (24, True)


def test_a_batch_job_has_progress_only_if_it_has_one_pod(world):
    supervised = {"runPolicy": {"supervise": True}, "worker": trains()}
    one = world.submit(batch_job("one", **supervised))
    many = world.submit(batch_job("many", completions=2, parallelism=2, **supervised))
    for job in (one, many):
        world.run_all(job)
        reports(world, job.pod(job.pods()[0]), 10)
    world.pass_time(1)
    assert (shown(one), shown(many)) == ((10, 1, None), None)


def test_a_pattern_that_was_given_up_is_named_and_a_new_one_needs_new_pods(world):
    job = running(world, progressPattern="(?P<step>(a+)+)$")
    for name in RANKS:
        reports(world, job.pod(name), None, problem="TooSlow")
    warning = "master-0 gave progressPattern up, because it took too long to match a line"
    assert job.status.message.endswith(warning)
    assert job.event("ProgressPatternGivenUp")

    before = job.uids()
    job.edit(runPolicy={"progressPattern": r"(?P<step>\d+)"})
    world.exit(job.pod("worker-1"), code=1)
    assert new_pods(job, before) == RANKS
    world.run_all(job)
    reports(world, job.pod("master-0"), 1)
    assert warning not in job.status.message


def test_the_history_is_thinned_evenly():
    history = "nonsense 1,2"
    for n in range(450):
        history = progress_history.extended(history, 10 * n, n, "0.123456")
    steps = [each.step for each in progress_history.points(history)]
    assert (len(steps), steps[0], steps[-1], history[:10]) == (200, 0, 449, "0,0,0.1235")
    assert max(map(int.__sub__, steps[1:], steps)) <= 4


def test_a_program_that_resumes_by_counting_from_0_over_fewer_steps_redoes_few(world):
    job = running(world)
    world.pass_time(1000)
    reports(world, job.pod("master-0"), 450, pace=2.0, origin=0)
    world.exit(job.pod("worker-1"), code=1)
    reports(world, job.pod("master-0"), 2, total=600, pace=2.0, origin=0)
    world.pass_time(11)
    assert job.status.time_spent.redone_seconds == 100


def test_a_new_warning_in_every_report_does_not_cause_a_write_for_each(world):
    job = running(world)
    start, messages = world.now().timestamp(), set()
    for step in range(1, 61):
        reports(world, job.pod("master-0"), step, diverged=True, run=start + step)
        messages.add(job.status.message)
        world.pass_time(0.5)
    assert 5 <= len(messages) <= 7
