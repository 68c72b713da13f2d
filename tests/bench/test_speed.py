"""The benchmark fails when it should, and its floor and its chart can be trusted."""

import asyncio

import pytest

from bench.speed import chart, floor, jobs, report


def restart_samples(**seconds):
    return {("restart", "seconds", who): [value] for who, value in seconds.items()}


def test_the_benchmarks_check_names_a_missed_target():
    assert report.failures(restart_samples(muster=2, floor=1), ["restart"]) == []
    [failure] = report.failures(restart_samples(muster=2.5, floor=1), ["restart"])
    assert failure.startswith("Missed: A group restart")


def test_a_target_that_was_not_measured_has_not_been_met():
    [failure] = report.failures(restart_samples(muster=1), ["restart"])
    assert failure.startswith("Not measured: A group restart")


def test_the_chart_in_the_manual_shows_the_table_beside_it():
    drawn = chart.draw(chart.PAGE.read_text())
    assert chart.PAGE.with_suffix(".svg").read_text() == drawn, "run python -m bench.speed.chart"


def test_a_missed_target_is_drawn_in_red():
    drawn = chart.draw(report.table(restart_samples(muster=2.5, floor=1), "muster"))
    assert ">2.5 of 2<" in drawn
    assert "#c2492f" in drawn


def test_the_floors_pods_can_still_find_each_other():
    manifest = jobs.training("PyTorchJob", "j", {"Master": 1, "Worker": 1})
    service, master, _, worker = map(floor.smallest, jobs.rendered(manifest))
    env = {each["name"]: each["value"] for each in worker["spec"]["containers"][0]["env"]}
    assert env == {
        "MASTER_ADDR": service["metadata"]["name"],
        "MASTER_PORT": "23456",
        "WORLD_SIZE": "2",
        "RANK": "1",
    }
    assert service["spec"]["selector"] == master["metadata"]["labels"]
    assert service["spec"]["selector"] != worker["metadata"]["labels"]


async def test_the_floor_skips_each_answer_whole_and_stops_at_a_refusal():
    reader = asyncio.StreamReader()
    reader.feed_data(
        b"HTTP/1.1 201 Created\r\nContent-Length: 4\r\n\r\n\r\n\r\n"
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"a\r\n0123456789\r\n1\r\n0\r\n0\r\n\r\n"
        b"HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n"
    )
    reader.feed_eof()
    await floor.skip_answer(reader)
    await floor.skip_answer(reader)
    with pytest.raises(SystemExit, match="429 too many requests"):
        await floor.skip_answer(reader)


def test_the_chart_draws_a_figure_that_is_a_percentage():
    assert "idle share" in chart.draw("| idle share | 0.1% |  |  | 0.5 | Met |")
