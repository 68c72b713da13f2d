"""The tokens of `serviceAccountToken` projections, which are bound to their pod."""

import time
from collections.abc import Callable

import msgspec

from muster.kube.client import Client
from muster.kube.resources import SERVICE_ACCOUNTS
from muster.local.node.objects.pod import Pod

RENEWED_AFTER = 0.8
"""A kubelet renews a token after this share of its life."""


class Tokens:
    # Tokens expire by the wall clock, which goes on while a laptop sleeps.
    def __init__(self, pod: Pod, client: Client, clock: Callable[[], float] = time.time) -> None:
        self._pod = pod
        self._client = client
        self._clock = clock
        self._issued: dict[tuple[str, int], tuple[bytes, float]] = {}

    async def current(self, audience: str, seconds: int) -> bytes:
        token, renew_at = self._issued.get((audience, seconds), (b"", 0))
        if (now := self._clock()) >= renew_at:
            token = await self._request(audience, seconds)
            self._issued[audience, seconds] = token, now + RENEWED_AFTER * seconds
        return token

    async def _request(self, audience: str, seconds: int) -> bytes:
        metadata, account = self._pod.metadata, self._pod.spec.service_account_name or "default"
        pod = {"apiVersion": "v1", "kind": "Pod", "name": metadata.name, "uid": metadata.uid}
        audiences = [audience] if audience else []
        spec = {"audiences": audiences, "expirationSeconds": seconds, "boundObjectRef": pod}
        path = SERVICE_ACCOUNTS.path(metadata.namespace, account, "token")
        body = msgspec.json.encode({"spec": spec})
        answer = await self._client.transport.request("POST", path, body=body)
        return str(msgspec.json.decode(answer)["status"]["token"]).encode()
