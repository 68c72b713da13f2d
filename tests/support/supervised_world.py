"""A paper world whose operator has an endpoint, and whose pods have played supervisors.

`exit` ends a supervised pod's command, and leaves it to the supervisor when the container ends.
"""

import asyncio
from datetime import UTC, datetime

from msgspec.structs import replace

from muster.api.stacks import StackReply
from muster.api.supervision import Quiet, attempt_marker
from muster.controller.reconciler import ObjectKey
from tests.support.kubelet import is_told_to_end
from tests.support.paper import PaperWorld
from tests.support.supervisors import PlayedSupervisor, is_supervised

ENDPOINT = {"supervisor_url": "http://muster:8082", "supervisor_files": (("start.sh", ""),)}


class SupervisedWorld(PaperWorld):
    def __init__(self):
        self._supervisors = {}
        self._cut_off = set()
        self._answers = {}
        super().__init__()
        self.configure()

    def configure(self, **settings):
        super().configure(**ENDPOINT | settings)

    def start_operator(self):
        super().start_operator()
        self.operator.supervisors.listening_since = self.now()
        self.operator.supervisors.questions.end_poll = self._end_poll

    def answers(self, *pods, alive_at=None, processes=(), **quiet):
        """What these supervisors say when they are asked. Without `alive_at`, the log decides."""
        for pod in pods:
            self._answers[pod["metadata"]["uid"]] = alive_at, quiet, tuple(processes)

    def _end_poll(self, uid):
        if uid in self._supervisors and uid not in self._cut_off:
            asyncio.get_running_loop().call_soon(self._answer_questions, uid)

    def _answer_questions(self, uid):
        questions, report = self.operator.supervisors.questions, self._supervisors[uid].report
        alive_at, fields, processes = self._answers.get(uid, (None, {}, ()))
        quiet = alive_at and Quiet(max((self.now() - alive_at).total_seconds(), 0), **fields)
        request = questions.stacks_to_request(uid, report)
        stacks = StackReply(request, processes) if request else None
        questions.hear(uid, replace(report, quiet=quiet, stacks=stacks))

    def supervisor(self, pod):
        return self._supervisors[pod["metadata"]["uid"]]

    def commands(self, job):
        """Return the attempt of each command that is running, by the pod's short name."""
        pods = job.owned("Pod").items()
        found = {name: self._supervisors.get(pod["metadata"]["uid"]) for name, pod in pods}
        return {
            name: each.report.attempt for name, each in found.items() if each and each.is_running
        }

    def cut_off(self, *pods):
        """These pods' supervisors cannot reach the operator, until `reconnect`."""
        self._cut_off |= {pod["metadata"]["uid"] for pod in pods}

    def reconnect(self):
        self._cut_off.clear()
        self.settle()

    def silence_node(self, node, ago=0):
        self.cut_off(*(pod for pod in self.list("Pod") if pod["spec"].get("nodeName") == node))
        super().silence_node(node, ago)

    def run(self, *pods, node="a"):
        for pod in filter(is_supervised, pods):
            self._supervisors[pod["metadata"]["uid"]] = PlayedSupervisor.of(pod, self._seconds())
        super().run(*pods, node=node)

    def exit(self, *pods, code=0, container=None, ago=0, reason=None, log=""):
        played = [] if container else [p for p in pods if p["metadata"]["uid"] in self._supervisors]
        for pod in played:
            supervisor = self.supervisor(pod)
            supervisor.command_exits(code, self._seconds() - ago, reason, log)
            if ending := supervisor.ending:
                details = {"message": ending.message, "finishedAt": self.timestamp(ago)}
                self.kubelet.exit(self._fresh(pod), ending.code, **details)
            elif self.operator and pod["metadata"]["uid"] not in self._cut_off:
                self._call(pod, supervisor)  # A report is never behind a kubelet's news.
        others = (pod for pod in pods if pod not in played)
        super().exit(*others, code=code, container=container, ago=ago, reason=reason, log=log)

    def settle(self):
        while not self._batching:
            self.let_operator_finish()
            if not [pod for pod in self.list("Pod") if self._play(pod)]:
                version = self.store.version
                super().settle()
                if version == self.store.version:
                    return

    def _play(self, pod):
        """Take the supervisor's next step, if it has one. `hold_termination` holds its command."""
        uid, now = pod["metadata"]["uid"], self._seconds()
        supervisor = self._supervisors.get(uid)
        main = pod["status"].get("containerStatuses", [{"state": {}}])[0]
        if supervisor is None or "running" not in main["state"]:
            self._supervisors.pop(uid, None)
            return False
        if supervisor.ending:
            self.kubelet.exit(pod, supervisor.ending.code, message=supervisor.ending.message)
            return True
        before = dict(vars(supervisor))
        if is_told_to_end(pod) and uid not in self._cut_off & self._held:
            supervisor.signal(now)
        supervisor.pass_time(now)
        if supervisor.is_stopping and uid not in self._held:
            supervisor.command_exits(self.code_on_sigterm, now)
        has_news = bool(self.operator) and uid not in self._cut_off and self._call(pod, supervisor)
        return has_news or before != vars(supervisor)

    def _call(self, pod, supervisor):
        (owner,), uid = pod["metadata"]["ownerReferences"], pod["metadata"]["uid"]
        exchange = self.operator.supervisors
        key = ObjectKey(owner["kind"], self.namespace, owner["name"])
        known = exchange.observe(key).reports.get(uid)
        if known is None or known.position < supervisor.report.position:
            exchange.report(key, uid, supervisor.report)
            return True
        if order := exchange.order_for(key, uid):
            runs = len(supervisor.attempts_run)
            supervisor.hear(order, self._seconds())
            if len(supervisor.attempts_run) > runs:
                self.prints(pod, attempt_marker(order.attempt).decode())
        return False

    def _seconds(self):
        return self.now().timestamp()

    def _wake_time(self):
        seconds = filter(None, (each.gives_up_at for each in self._supervisors.values()))
        times = [super()._wake_time(), *(datetime.fromtimestamp(each, UTC) for each in seconds)]
        return min(filter(None, times), default=None)
