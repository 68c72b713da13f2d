"""Checking a service account token against the cluster's public keys.

TokenReview would cost a request for each token, and needs a right in the whole cluster.
"""

import asyncio
import importlib
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import structlog

from muster.api.supervision import AUDIENCE, KEYS_PATH
from muster.kube.client import Client
from muster.kube.errors import KubeError

if TYPE_CHECKING:
    from jwt import PyJWK

log = structlog.get_logger()

ALGORITHMS = ("RS256", "ES256", "ES384", "ES512")
CLOCK_SKEW_SECONDS = 60
FETCH_SECONDS = 5
FETCH_PAUSE_SECONDS = 5
"""Anyone can name an unknown key, so the keys are not fetched more often than this."""
TRUST_SECONDS = 300
"""How long the keys, and the result of a check, are used before they are renewed."""


class InvalidTokenError(Exception):
    """The text may be sent to the caller. It never quotes the token."""


class KeysUnavailableError(Exception):
    """The token may be valid, but the key that it names cannot be read now."""


@dataclass(frozen=True, slots=True)
class Identity:
    """The pod that a token is bound to."""

    namespace: str
    name: str
    uid: str
    trusted_until: float


class _Pod(msgspec.Struct):
    name: str
    uid: str


class _Binding(msgspec.Struct):
    namespace: str
    pod: _Pod


class _Claims(msgspec.Struct):
    exp: float
    binding: _Binding = msgspec.field(name="kubernetes.io")


class TokenVerifier:
    def __init__(self, client: Client) -> None:
        self.is_failing = False
        """True if the latest try to read the keys failed."""
        self._client = client
        self._keys: dict[str, PyJWK] = {}
        self._fetching: asyncio.Task[None] | None = None
        self._fetched_at = self._tried_at = -math.inf

    async def verify(self, token: str) -> Identity:
        if self._tried_at == -math.inf:
            await self._fetch()
        import jwt

        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid", ""))
            payload = jwt.decode(
                token, key, ALGORITHMS, audience=AUDIENCE, leeway=CLOCK_SKEW_SECONDS
            )
            claims = msgspec.convert(payload, _Claims)
        except jwt.ExpiredSignatureError:
            raise InvalidTokenError("the token has expired") from None
        except jwt.InvalidAudienceError:
            raise InvalidTokenError(f"the token's audience is not {AUDIENCE}") from None
        except msgspec.ValidationError:
            raise InvalidTokenError("the token is not bound to a pod, or never expires") from None
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise InvalidTokenError("the token is not valid") from None
        until = min(claims.exp + CLOCK_SKEW_SECONDS, time.time() + TRUST_SECONDS)
        pod = claims.binding.pod
        return Identity(claims.binding.namespace, pod.name, pod.uid, until)

    async def aclose(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    async def _key(self, key_id: str) -> "PyJWK":
        now = time.monotonic()
        if now - self._tried_at > FETCH_PAUSE_SECONDS:
            if key_id not in self._keys:
                await self._fetch()
            elif now - self._fetched_at > TRUST_SECONDS:
                self._fetch()  # A slow API server must not delay a caller whose key is known.
        if key_id in self._keys:
            return self._keys[key_id]
        if self.is_failing:
            raise KeysUnavailableError
        raise InvalidTokenError("the token is not signed by this cluster")

    def _fetch(self) -> asyncio.Future[None]:
        """Callers share one request, which goes on if one of them hangs up."""
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._read_keys())
        return asyncio.shield(self._fetching)

    async def _read_keys(self) -> None:
        # The library takes 10 MiB, which an operator that has no supervised job does not need.
        jwt = await asyncio.to_thread(importlib.import_module, "jwt")
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                body = await self._client.transport.request("GET", KEYS_PATH)
            keys = jwt.PyJWKSet(msgspec.json.decode(body, type=dict).get("keys"))
        except (KubeError, TimeoutError, msgspec.MsgspecError, jwt.PyJWTError) as error:
            if not self.is_failing:
                cause = str(error) or "no answer came in time"
                log.warning(f"cannot read {KEYS_PATH} to check supervisors' tokens: {cause}")
            self.is_failing = True
        else:
            self._keys = {key.key_id or "": key for key in keys.keys}
            self._fetched_at, self.is_failing = time.monotonic(), False
        self._tried_at = time.monotonic()
