"""The real supervisor reads progress from a pattern, from Kubeflow's protocol, or from a bar."""

import http.client
import sys
from urllib.parse import urlsplit

import pytest

from tests.supervisor.harness import UNTIL_TOLD
from tests.support.waiting import eventually

PATTERN = r"step (?P<step>\d+)/(?P<total>\d+) loss (?P<loss>\S+)"
POST = """
import json, os, urllib.request
def post(percent, **metrics):
    token = open(os.environ["KUBEFLOW_TRAINER_SERVER_TOKEN"]).read().strip()
    metrics = [{"name": name, "value": str(value)} for name, value in metrics.items()]
    body = json.dumps({"trainerStatus": {"progressPercentage": percent, "metrics": metrics}})
    url, headers = os.environ["KUBEFLOW_TRAINER_SERVER_URL"], {"Authorization": f"Bearer {token}"}
    assert urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).status == 200
"""


def printing(*losses):
    return "; ".join(f"echo step {n}/9 loss {loss}" for n, loss in enumerate(losses, 1))


def last_sample(container, command, **flags):
    assert container.start(command, scope="Replica", **flags).wait() == 0
    farewell, rest = container.last_words
    assert rest == ""
    return farewell and farewell.report.progress


def reported(operator, condition=lambda sample: True):
    def found():
        samples = filter(None, (each.report.progress for each in operator.requests))
        return next(filter(condition, samples), None)

    return eventually(found)


def test_the_first_step_and_a_divergence_are_reported_at_once(container, operator):
    command = f"{printing(0.5)}; read code <code; {printing(0.5, 'nan', '-inf', 'NaN')}; sleep 600"
    container.start(command, progress_pattern=PATTERN)
    first = reported(operator)
    assert (first.step, first.total, first.metrics) == (1, 9, {"loss": "0.5"})

    container.exit(0)
    divergence = reported(operator, lambda sample: sample.divergence).divergence
    assert (divergence.step, divergence.loss) == (2, "nan")


def test_the_last_step_is_left_in_an_empty_termination_message(container):
    sample = last_sample(container, printing(1, "nan", "nan", "nan"), progress_pattern=PATTERN)
    assert (sample.step, sample.origin, sample.divergence.step) == (4, 0, 2)


def test_beside_the_users_own_message_it_is_sent_instead(container, operator):
    container.start(f"{printing(3, 2, 1)}; printf mine >message", progress_pattern=PATTERN)
    assert container.wait() == 0
    assert container.last_words == (None, "mine")
    assert {r.report.progress.step for r in operator.requests if r.report.last} == {3}


def test_each_attempt_begins_afresh(container, operator):
    command = f'echo "step $((50 - 20 * MUSTER_ATTEMPT))/99 loss 1"; {UNTIL_TOLD}'
    container.start(command, progress_pattern=PATTERN)
    assert reported(operator).step == 50
    operator.tell("stop", 0)
    operator.tell("run", 1)
    assert reported(operator, lambda sample: sample.attempt == 1).step == 30


def test_a_pattern_that_backtracks_for_ever_is_given_up(container, operator):
    command = f"echo {'a' * 80}b; echo relayed; {UNTIL_TOLD}"
    container.start(command, progress_pattern=r"(?P<step>(a+)+)$")
    assert reported(operator).problem == "TooSlow"
    container.until_printed("relayed\nworking 0")

    operator.tell("stop", 0)
    operator.tell("run", 1)
    container.until_printed("working 1")
    container.exit(0)
    assert container.wait() == 0


def test_a_rare_step_is_found_in_a_flood_and_a_flood_of_steps_is_sampled(container):
    flood = "yes noise | head -c 4000000; echo"
    sample = last_sample(container, f"{flood}; {printing(0.25)}; {flood}", progress_pattern=PATTERN)
    assert (sample.step, sample.metrics) == (1, {"loss": "0.25"})

    steps = "seq -f 'step %.0f/200000 loss 1' 200000"
    sample = last_sample(container, steps, progress_pattern=PATTERN)
    assert sample.step == 200_000
    assert sample.count < 20_000


def test_kubeflows_protocol_outranks_a_bar_and_goes_past_a_proxy(container, operator):
    container.variables["http_proxy"] = operator.url
    program = f"""{POST}
import tqdm
post(0, total_steps=60)
post(50, current_step=30, total_steps=60, loss=0.123456789012345, **{{"a b\\x1b": "\\x1b[2J"}})
for _ in tqdm.trange(7): pass
post(100, **{{f"m{{n}}": n for n in range(99)}})
"""
    sample = last_sample(container, [sys.executable, "-c", program])
    assert (sample.step, sample.total, len(sample.metrics)) == (60, 60, 16)
    assert sample.metrics.items() >= {"loss": "0.123457", "a_b_": "?[2J"}.items()


def test_only_the_command_can_post_and_bad_posts_are_refused(container):
    container.start(f'echo "$KUBEFLOW_TRAINER_SERVER_URL"; {UNTIL_TOLD}')
    container.until_printed("working")
    url = urlsplit(container.log.split()[0])

    def post(path, body, **headers):
        connection = http.client.HTTPConnection(url.netloc)
        try:
            connection.request("POST", path, body, headers)
            return connection.getresponse().status
        finally:
            connection.close()

    assert post("/", None) == 404
    assert post(url.path, '{"trainerStatus": 3}') == 400
    assert post(url.path, None, **{"Content-Length": "99999"}) == 413
    assert post(url.path, '{"trainerStatus": {"progressPercentage": 7}}') == 200
    container.exit(0)
    container.wait()
    assert container.last_words[0].report.progress.percent == 7


@pytest.mark.parametrize("url", ["http://theirs", ""])
def test_a_url_that_the_user_has_set_is_left_alone(container, url):
    container.variables["KUBEFLOW_TRAINER_SERVER_URL"] = url
    assert last_sample(container, "env | grep KUBEFLOW") is None
    assert container.log == f"KUBEFLOW_TRAINER_SERVER_URL={url}\n"


def test_only_the_trainings_bar_counts(container):
    program = """
from tqdm import tqdm
def draw(total, **options):
    for _ in tqdm(range(total), mininterval=0, **options): pass
draw(900, desc="model.safetensors", unit="B", unit_scale=True)
draw(800, desc="Generating train split", unit=" examples")
draw(700, desc="Loading checkpoint shards")
with tqdm(total=20, mininterval=0) as bar:
    for step in range(12):
        bar.set_postfix(loss=1 / (step + 1), refresh=False)
        bar.update()
        draw(3, leave=False)
draw(5, desc="Evaluating")
draw(4)
"""
    sample = last_sample(container, [sys.executable, "-c", program])
    assert (sample.step, sample.total, sample.metrics) == (12, 20, {"loss": "0.0833"})
