"""Schedules over days of paper time, in which the operator wakes only by its own timers."""

from datetime import UTC, datetime, timedelta

from tests.support.jobs import after, env, scheduled_job
from tests.support.world import JobHandle, name_of

DAY = timedelta(days=1).total_seconds()


def jobs(paper):
    stored = paper.list("BatchJob")
    return [JobHandle(paper, "BatchJob", name_of(each), each["metadata"]["uid"]) for each in stored]


def next_job_with_pods(paper):
    [job] = paper.until(lambda: [job for job in jobs(paper) if job.pods(phase="Pending")])
    return job


def end(paper, job, code=0):
    paper.run_all(job)
    paper.exit(job.pod("0"), code=code)


def test_a_week_of_nightly_chains_starts_each_on_time_and_keeps_the_history_limits(paper):
    limits = {"successfulJobsHistoryLimit": 2, "failedJobsHistoryLimit": 1}
    steps = after("train"), after("publish", "train")
    paper.submit(scheduled_job(*steps, schedule="0 2 * * *", **limits))
    runs = []
    for night, code in enumerate([0, 1, 0, 1, 0, 0, 0], start=1):
        train = next_job_with_pods(paper)
        assert paper.now() == datetime(2030, 1, night, 2, tzinfo=UTC)
        runs.append(env(train.pod("0"))["MUSTER_RUN"])
        end(paper, train, code)
        if not code:
            end(paper, next_job_with_pods(paper))

    kept = [f"{runs[night]}-{step}" for night in (3, 5, 6) for step in ("publish", "train")]
    assert [job.name for job in jobs(paper)] == kept


def test_a_schedule_follows_its_time_zone_into_summer_time(paper):
    paper.frozen_time = datetime(2030, 3, 30, tzinfo=UTC)
    paper.submit(scheduled_job(schedule="0 9 * * *", timeZone="Europe/Berlin"))
    starts = []
    for _ in range(2):
        end(paper, next_job_with_pods(paper))
        starts.append(f"{paper.now():%d %H:%M}")
    assert starts == ["30 08:00", "31 07:00"]


def test_forbid_skips_each_night_that_a_long_run_lasts(paper):
    schedule = paper.submit(scheduled_job(schedule="0 2 * * *", concurrencyPolicy="Forbid"))
    paper.run_all(first := next_job_with_pods(paper))
    paper.pass_time(3 * DAY)
    assert [job.name for job in jobs(paper)] == [first.name]
    assert len(schedule.event("TickSkipped")) == 3


def test_a_run_whose_name_is_taken_is_created_once_the_name_is_free(paper):
    tick = datetime(2030, 1, 1, 2, tzinfo=UTC)
    other = paper.submit(after(f"s-{int(tick.timestamp()) // 60}"))
    schedule = paper.submit(scheduled_job(schedule="0 2 * * *"))
    paper.pass_time(3 * 3600)
    assert schedule.stored["status"]["reason"] == "FailedCreate"

    paper.delete("BatchJob", other.name)
    paper.pass_time(30)
    assert list(schedule.owned("BatchJob")) == [other.name.removeprefix("s-")]


def test_an_operator_that_dies_while_creating_a_run_creates_each_job_once(paper):
    steps = after("a"), after("b", "a"), after("c", "b")
    schedule = paper.submit(scheduled_job(*steps, schedule="0 2 * * *"))
    paper.crash_after = 1
    paper.pass_time(3 * 3600)

    assert paper.crash_after is None
    created = [each for each in paper.store.history if each.kind == "BatchJob" and not each.old]
    assert [name_of(each.new)[-1] for each in created] == ["c", "b", "a"]
    assert len(schedule.event("RunCreated")) == 1
