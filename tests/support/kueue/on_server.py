"""The stand-in for Kueue against a real API server: small CRDs, and webhooks on the loopback."""

import asyncio
import base64
import json
import ssl
from datetime import UTC, datetime

from aiohttp import web

from muster.install.resources import job_resource
from muster.kinds.registry import KINDS
from muster.kube.errors import ApiError
from muster.kube.resources import CRDS, NODES, PODS, Resource
from muster.local.control_plane import true_condition
from tests.support.kueue import stand_in
from tests.support.kueue.setups import GROUP, KUBEFLOW_KINDS, PRIORITY_CLASSES, resources
from tests.support.kueue.stand_in import webhooks
from tests.support.kueue.stand_in.view import View, Write
from tests.support.schedulers import APPROVAL
from tests.support.store import controller_of, finalizers, name_of
from tests.support.waiting import until

MUTATING, VALIDATING = (
    Resource("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", namespaced=False)
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
)
_MUTABLE = ("metadata", "spec")
_JOBS = {name: job_resource(kind) for name, kind in KINDS.items()}


def definitions(version="v1beta2"):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    return [
        {
            "apiVersion": CRDS.api_version,
            "kind": CRDS.kind,
            "metadata": {"name": f"{each.plural}.{GROUP}", "annotations": {APPROVAL: "unapproved"}},
            "spec": {
                "group": GROUP,
                "scope": "Namespaced" if each.namespaced else "Cluster",
                "names": {"kind": each.kind, "plural": each.plural},
                "versions": [served | {"schema": {"openAPIV3Schema": anything}}],
            },
        }
        for each in resources(version).values()
    ]


async def define(client, crds):
    """Create or update these CRDs, and wait until all are established."""

    async def is_established(crd):
        return true_condition(await client.get(CRDS, None, name_of(crd)), "Established")

    for crd in crds:
        await client.apply(CRDS, None, name_of(crd), crd)
    for crd in crds:
        await until(lambda crd=crd: is_established(crd))


async def remove(client, version):
    """Remove Kueue's webhooks, and the CRD of Workloads with all the Workloads."""
    for resource in (MUTATING, VALIDATING):
        for found in await client.list_all(resource):
            await client.delete(resource, None, name_of(found), uid=found["metadata"]["uid"])
    workloads = resources(version)["Workload"]

    async def is_unheld(workload):
        place = workloads, workload["metadata"]["namespace"], name_of(workload)
        try:
            return await client.patch(*place, {"metadata": {"finalizers": None}})
        except ApiError as error:  # The API server has not yet seen the webhooks go.
            return error.not_found

    for workload in filter(finalizers, await client.list_all(workloads)):
        await until(lambda workload=workload: is_unheld(workload))
    name = f"workloads.{GROUP}"
    uid = (await client.get(CRDS, None, name))["metadata"]["uid"]
    await client.delete(CRDS, None, name, uid=uid)
    await until(lambda: client.get(CRDS, None, name), lambda found: not found)


async def wait_for_webhooks(client, version):
    """Wait until the API server calls the webhook that refuses an invalid Workload."""
    workloads = resources(version)["Workload"]
    container = {"name": "main", "image": "none", "resources": {"requests": {"pods": "1"}}}
    pod_set = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
    body = {"apiVersion": workloads.api_version, "kind": "Workload", "metadata": {"name": "probe"}}

    async def refusal():
        try:
            invalid = body | {"spec": {"podSets": [pod_set]}}
            await client.create(workloads, "default", invalid, {"dryRun": "All"})
        except ApiError as error:
            return str(error)
        return ""

    await until(refusal, lambda text: "denied the request" in text)


class Snapshot:
    def __init__(self, objects):
        self._objects = {(each["kind"], name_of(each)): each for each in objects}

    def get(self, kind, name):
        return self._objects.get((kind, name))

    def list(self, *kinds):
        return [self._objects[key] for key in sorted(self._objects) if key[0] in kinds]


class KueueOnServer:
    """It serves one namespace at a time, and acts only when `act` is called."""

    wake_time = None

    def __init__(self, background, client, plane):
        self.setup = None
        self.is_up = False
        self.namespace = None
        self._call, self._client = background, client
        self._pki = plane.kubeconfig.parent / "pki"
        self._runner = None

    def start(self, setup):
        """Install Kueue, or restart it with another configuration."""
        self.setup, self.is_up = setup, True
        if not self._runner:
            self._call(self._install())

    def stop(self):
        self.is_up = False

    def uninstall(self):
        self._call(remove(self._client, self.setup.version))
        self.close()

    def close(self):
        if self._runner:
            self._call(self._runner.cleanup())
        self._runner, self.is_up = None, False

    def act(self):
        """Go through everything once, and return True if there was anything to write."""
        return self.is_up and self._call(self._act())

    @property
    def _resources(self):
        others = {each.kind: each for each in (PODS, NODES, PRIORITY_CLASSES)}
        return resources(self.setup.version) | _JOBS | others

    async def _view(self, *kinds):
        async def listed(resource):
            found = await self._client.list_all(resource, self.namespace)
            return [{"apiVersion": resource.api_version, "kind": resource.kind} | f for f in found]

        lists = await asyncio.gather(*(listed(self._resources[kind]) for kind in kinds))
        snapshot = Snapshot(each for found in lists for each in found)
        return View(snapshot, self.setup, datetime.now(UTC))

    async def _act(self):
        kinds = {"Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor", "Pod", "Node"}
        kinds |= {"PriorityClass", "WorkloadPriorityClass", *self.setup.integrations}
        writes = [w for w in stand_in.decide(await self._view(*kinds)) if isinstance(w, Write)]
        for write in writes:
            try:
                await self._apply(*write)
            except ApiError as error:
                if not (error.conflict or error.not_found):
                    raise
        return bool(writes)

    async def _apply(self, verb, body):
        place, metadata = (self._resources[body["kind"]], self.namespace), body["metadata"]
        if verb == "create":
            await self._client.create(*place, body)
        elif verb == "delete":
            conditions = {"uid": metadata["uid"], "version": metadata["resourceVersion"]}
            await self._client.delete(*place, name_of(body), **conditions)
        else:
            subresource = "status" if verb == "status" else ""
            await self._client.replace(*place, name_of(body), body, subresource)

    # The webhooks

    async def _install(self):
        await define(self._client, definitions(self.setup.version))
        application = web.Application()
        application.router.add_post("/{step}", self._review)
        self._runner = web.AppRunner(application, access_log=None)
        await self._runner.setup()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._pki / "node.crt", self._pki / "node.key")
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        await self._register(MUTATING, "mutate", ["CREATE"])
        await self._register(VALIDATING, "validate", ["CREATE", "UPDATE"])
        await wait_for_webhooks(self._client, self.setup.version)

    async def _register(self, resource, step, operations):
        plurals = ["workloads", "workloads/status", "pods"]
        plurals += [_JOBS[kind].plural for kind in KUBEFLOW_KINDS]
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": plurals}
        webhook = {
            "name": f"{step}.{GROUP}",
            "clientConfig": {
                "url": f"https://127.0.0.1:{self._runner.addresses[0][1]}/{step}",
                "caBundle": base64.b64encode((self._pki / "ca.crt").read_bytes()).decode(),
            },
            "rules": [rule | {"operations": operations}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        body = {"metadata": {"name": "kueue"}, "webhooks": [webhook]}
        await self._client.create(resource, None, body)

    async def _review(self, request):
        if not self.is_up:
            raise web.HTTPServiceUnavailable
        review = await request.json()
        asked = review.pop("request")
        old, new = asked.get("oldObject"), asked["object"]
        answer = {"uid": asked["uid"], "allowed": True}
        owners = {controller_of(new).get("kind")} & _JOBS.keys() if new["kind"] == "Pod" else ()
        if request.match_info["step"] == "mutate":
            changed = webhooks.mutate(await self._view("LocalQueue", *owners), new)
            patch = [{"op": "add", "path": f"/{f}", "value": changed[f]} for f in _MUTABLE]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            answer |= {"patchType": "JSONPatch", "patch": encoded}
        elif objections := "; ".join(webhooks.objections(await self._view(*owners), old, new)):
            answer |= {"allowed": False, "status": {"code": 403, "message": objections}}
        return web.json_response(review | {"response": answer})
