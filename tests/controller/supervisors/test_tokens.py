"""Key rotation and remembered tokens, with a clock and a set of keys that the test controls."""

import asyncio
import json
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from muster.api.supervision import AUDIENCE
from muster.controller.supervisors import tokens
from muster.controller.supervisors.callers import Callers
from muster.controller.supervisors.tokens import InvalidTokenError, KeysUnavailableError
from muster.kube.errors import UnreachableError
from tests.support.waiting import until

KEYS = {
    "old": ("RS256", rsa.generate_private_key(65537, 2048)),
    "new": ("ES256", ec.generate_private_key(ec.SECP256R1())),
}


def token(key_id, seconds=3600):
    algorithm, key = KEYS[key_id]
    bound = {"namespace": "n", "pod": {"name": "p", "uid": key_id}}
    claims = {"aud": [AUDIENCE], "exp": time.time() + seconds, "kubernetes.io": bound}
    return jwt.encode(claims, key, algorithm, {"kid": key_id})


class Issuer:
    def __init__(self):
        self.published, self.reads, self.skipped = ["old"], 0, 0
        self.verifier = tokens.TokenVerifier(SimpleNamespace(transport=self))

    async def request(self, method, path):
        self.reads += 1
        if not self.published:
            raise UnreachableError("cannot reach it")
        return json.dumps({"keys": list(map(self._public, self.published))}).encode()

    def _public(self, key_id):
        algorithm, key = KEYS[key_id]
        fields = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        return fields | {"kid": key_id, "alg": algorithm}


@pytest.fixture
def issuer(monkeypatch):
    issuer = Issuer()
    clock = SimpleNamespace(
        time=lambda: time.time() + issuer.skipped, monotonic=lambda: issuer.skipped
    )
    for module in ("tokens", "callers"):
        monkeypatch.setattr(f"muster.controller.supervisors.{module}.time", clock)
    return issuer


async def outcomes(issuer, key_id, times=1):
    checks = [issuer.verifier.verify(token(key_id)) for _ in range(times)]
    return {type(each) for each in await asyncio.gather(*checks, return_exceptions=True)}


async def test_a_new_key_is_fetched_but_unknown_keys_cause_few_requests(issuer):
    assert await outcomes(issuer, "new", 20) == {InvalidTokenError}
    assert await outcomes(issuer, "new", 20) == {InvalidTokenError}
    assert issuer.reads == 1

    issuer.published.append("new")
    issuer.skipped += tokens.FETCH_PAUSE_SECONDS + 1
    assert await outcomes(issuer, "new", 20) == await outcomes(issuer, "old") == {tokens.Identity}
    assert issuer.reads == 2


async def test_a_withdrawn_key_stops_working_and_so_does_a_remembered_token(issuer):
    callers, old = Callers(issuer.verifier), token("old")
    identity = (await callers.identify(old)).identity
    assert (await callers.identify(old)).identity is identity

    issuer.published = ["new"]
    issuer.skipped += tokens.TRUST_SECONDS + 1
    await until(lambda: outcomes(issuer, "old"), lambda seen: seen == {InvalidTokenError})
    with pytest.raises(InvalidTokenError):
        await callers.identify(old)


async def test_a_token_is_not_remembered_past_its_expiry(issuer):
    callers, brief = Callers(issuer.verifier), token("old", seconds=10)
    caller = await callers.identify(brief)
    issuer.skipped += 10 + tokens.CLOCK_SKEW_SECONDS + 1
    callers.forget_expired()
    assert await callers.identify(brief) is not caller


async def test_known_keys_work_while_the_api_server_is_away(issuer):
    assert await outcomes(issuer, "old") == {tokens.Identity}
    issuer.published = []
    issuer.skipped += tokens.TRUST_SECONDS + 1
    assert await outcomes(issuer, "new") == {KeysUnavailableError}
    assert await outcomes(issuer, "old") == {tokens.Identity}
