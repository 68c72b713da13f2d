"""The tokens of `serviceAccountToken` projections."""

import base64
import json

import msgspec

from muster.local.node.objects.pod import Pod
from muster.local.node.pods.tokens import Tokens
from tests.local.node.harness import container


def claims(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


async def test_a_pod_gets_a_token_that_is_bound_to_it(cluster, isolated):
    token = {"path": "token", "audience": "vault", "expirationSeconds": 700}
    volume = {"name": "v", "projected": {"sources": [{"serviceAccountToken": token}]}}
    main = container("cat /proof/token", volumeMounts=[{"name": "v", "mountPath": "/proof"}])
    found = claims(await cluster.output(main, volumes=[volume]))
    assert (found["aud"], found["exp"] - found["iat"]) == (["vault"], 700)
    assert found["kubernetes.io"]["pod"]["uid"] == (await cluster.get())["metadata"]["uid"]


async def test_a_token_is_renewed_before_it_expires(cluster):
    now = 0
    pod = msgspec.convert(await cluster.start(container("true")), Pod)
    tokens = Tokens(pod, cluster.client, lambda: now)
    first = await tokens.current("vault", 1000)
    now = 799
    assert await tokens.current("vault", 1000) == first
    now = 800
    assert await tokens.current("vault", 1000) != first
