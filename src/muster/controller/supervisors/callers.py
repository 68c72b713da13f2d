"""The pods that have shown a valid token lately, and how often each may call."""

import hashlib
import time
from dataclasses import dataclass

from muster.controller.supervisors.tokens import Identity, TokenVerifier
from muster.kube.pacing import RateLimit

REQUESTS_PER_SECOND = 10
BURST = 50


@dataclass(slots=True)
class Caller:
    identity: Identity
    token_digest: bytes
    rate: RateLimit


class Callers:
    """Only a pod's latest token is remembered, so more tokens gain it neither memory nor rate."""

    def __init__(self, verifier: TokenVerifier) -> None:
        self._verifier = verifier
        self._by_token: dict[bytes, Caller] = {}
        self._by_pod: dict[str, Caller] = {}

    async def identify(self, token: str) -> Caller:
        digest = hashlib.sha256(token.encode(errors="replace")).digest()
        caller = self._by_token.get(digest)
        if caller and time.time() < caller.identity.trusted_until:
            return caller
        identity = await self._verifier.verify(token)
        if caller := self._by_pod.get(identity.uid):
            del self._by_token[caller.token_digest]
            caller.identity, caller.token_digest = identity, digest
        else:
            caller = Caller(identity, digest, RateLimit(REQUESTS_PER_SECOND, BURST))
        self._by_token[digest] = self._by_pod[identity.uid] = caller
        return caller

    def forget_expired(self) -> None:
        now = time.time()
        for caller in [c for c in self._by_pod.values() if c.identity.trusted_until <= now]:
            del self._by_pod[caller.identity.uid], self._by_token[caller.token_digest]
