"""The network between the supervisors and the leader's `Exchange`, with its latency and faults."""

import asyncio
from collections import Counter, defaultdict, deque

from muster.controller.reconciler import ObjectKey
from tests.support.store import controller_of, name_of, uid_of

LATENCY_SECONDS = 0.005
LATE_SECONDS = 4
POLL_SECONDS = 45
RETRY_SECONDS = 1.5
FAULTS = ("lost report", "late report", "repeated report", "lost order", "late order", "old order")


class Channel:
    """Stands in for the endpoint, and for the part of a supervisor that calls it."""

    def __init__(self, timeline, faults, leader):
        self.tally = Counter()
        self.faults = deque(each for gap, fault in faults for each in [*[None] * gap, fault])
        """The fault, or None, for each of the next requests that reach a leader."""
        self._timeline = timeline
        self._leader = leader
        self._cut_off_until = defaultdict(float)
        self._requests = set()
        self._latest = {}

    def cut_off(self, pod_name, seconds):
        """No pod of this name can reach the operator. None stands for every pod."""
        self._cut_off_until[pod_name] = self._timeline.time() + seconds

    def send(self, container):
        """The answer to any earlier request is dropped, but its report may still arrive."""
        self._latest[container] = request = asyncio.create_task(self._request(container))
        self._requests.add(request)
        request.add_done_callback(self._requests.discard)

    async def _request(self, container):
        pod, report = container.pod, container.report
        await self._travel(pod, LATENCY_SECONDS)
        order = None
        if leader := self._leader_that_knows(container):
            fault = self.faults.popleft() if self.faults else None
            self.tally.update(reports=1, **{"faulty reports and orders": fault is not None})
            order = await self._exchange(leader, container, report, fault)
        if order is None:
            await self._travel(pod, RETRY_SECONDS)
        if self._is_awaited(container):
            if order:
                container.receive(order)
            if self._is_awaited(container):
                self.send(container)

    async def _exchange(self, leader, container, report, fault):
        pod, exchange = container.pod, leader.operator.supervisors
        key, uid = _key_of(pod), uid_of(pod)
        if fault in ("lost report", "late report"):
            await self._travel(pod, LATE_SECONDS)
        if fault == "lost report" or leader is not self._leader_that_knows(container):
            return None
        exchange.report(key, uid, report)
        # Short polls for progress would use up the story's faults before a restart meets them.
        exchange.progress.report(key, uid, container.progress)
        if fault == "repeated report":
            self._timeline.call_later(LATE_SECONDS, self._repeat, container, report)

        have, order = _gist(container.order), exchange.order_for(key, uid)
        if _gist(order) in (None, have) and self._is_awaited(container):
            change = asyncio.create_task(exchange.wait_for_change(uid, POLL_SECONDS))
            await asyncio.wait([change, leader.died], return_when=asyncio.FIRST_COMPLETED)
            change.cancel()
            order = None if leader.died.done() else exchange.order_for(key, uid)
        await self._travel(pod, LATE_SECONDS if fault == "late order" else LATENCY_SECONDS)
        if order and fault == "old order":
            self._timeline.call_later(LATE_SECONDS, self._give_again, container, order)
        arrives = fault != "lost order" and self._can_reach(container) and _gist(order) != have
        return order if arrives else None

    def _repeat(self, container, report):
        """The copy goes to whichever operator leads by now."""
        if leader := self._leader_that_knows(container):
            pod = container.pod
            leader.operator.supervisors.report(_key_of(pod), uid_of(pod), report)

    def _give_again(self, container, order):
        if container.is_alive and self._can_reach(container):
            container.receive(order)
            self.send(container)

    def _is_awaited(self, container):
        return container.is_alive and self._latest[container] is asyncio.current_task()

    def _can_reach(self, container):
        until = max(self._cut_off_until[name] for name in (None, name_of(container.pod)))
        return until <= self._timeline.time() and container.is_on_ready_node()

    def _leader_that_knows(self, container):
        """The endpoint answers 503 until its operator leads, and has the pod in its cache."""
        leader, pod = self._leader(), container.pod
        operator = leader.operator
        if not (self._can_reach(container) and operator.supervisors.listening_since):
            return None
        job_cache = operator.cache.find_job_cache(_key_of(pod))
        name = name_of(pod)
        cached = job_cache and (
            job_cache.objects.get(("Pod", name)) or job_cache.finalized.get(name)
        )
        return leader if cached and cached.metadata.uid == uid_of(pod) else None

    async def _travel(self, pod, seconds):
        await asyncio.sleep(self._timeline.about(seconds, uid_of(pod), "report"))


def _key_of(pod):
    owner = controller_of(pod)
    return ObjectKey(owner["kind"], pod["metadata"]["namespace"], owner["name"])


def _gist(order):
    return order and (order.attempt, order.verb)
