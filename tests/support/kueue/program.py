"""The real Kueue against a real API server, with its own CRDs, webhooks, role and configuration.

`MUSTER_KUEUE` names the program, and `MUSTER_KUEUE_SOURCE` the source that it was built from.
"""

import base64
import os
import socket
from functools import cache
from pathlib import Path

import yaml

from muster.install.resources import job_resource
from muster.kinds.registry import KINDS
from muster.kube.resources import NAMESPACES, SECRETS, SERVICES, Resource
from muster.local.processes.process import Component, Process
from tests.support.kueue.on_server import MUTATING, VALIDATING, define, remove, wait_for_webhooks
from tests.support.store import merge
from tests.support.waiting import until

PROGRAM = os.environ.get("MUSTER_KUEUE")
NAMESPACE, SERVICE, SECRET = "kueue-system", "kueue-webhook-service", "kueue-webhook-server-cert"
USER = f"system:serviceaccount:{NAMESPACE}:kueue-controller-manager"
RBAC = "rbac.authorization.k8s.io"
ROLES, BINDINGS = (
    Resource(f"{RBAC}/v1", kind, f"{kind.lower()}s", namespaced=False)
    for kind in ("ClusterRole", "ClusterRoleBinding")
)


@cache
def _shipped(pattern):
    components = Path(os.environ["MUSTER_KUEUE_SOURCE"], "config", "components")
    texts = (path.read_text() for path in sorted(components.glob(pattern)))
    return [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def definitions():
    return _shipped("crd/bases/*.yaml")


def _free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


class KueueProgram:
    """It runs by itself and serves every namespace, so `act` has nothing to do."""

    wake_time = None

    def __init__(self, background, client, config_file, folder):
        self.setup = None
        self.namespace = None
        self._call, self._client = background, client
        self._config_file, self._folder = config_file, folder
        self._port = self._process = None

    def start(self, setup):
        """Install Kueue, or restart it with another configuration."""
        if not self._process or setup != self.setup:
            self.stop()
            self.setup = setup
            self._call(self._start())

    def stop(self):
        if self._process:
            self._process.stop()
        self._process = None

    close = stop

    def uninstall(self):
        self.stop()
        self._call(remove(self._client, "v1beta2"))

    def act(self):
        assert not self._process or self._process.running, self._process.evidence()
        return False

    async def _start(self):
        if not self._port:
            self._port = _free_port()
            await self._install()
        await self._allow_reading(self.setup.external_frameworks)
        command = [PROGRAM, "--config=config.yaml", "--kubeconfig=kubeconfig"]
        (self._folder / "config.yaml").write_text(yaml.safe_dump(self._configuration()))
        component = Component("kueue", command, self._folder, environment={})
        self._process = Process(component, self._folder / "kueue.log")
        await until(self._mount_certificates)
        await wait_for_webhooks(self._client, "v1beta2")

    def _configuration(self):
        (shipped,) = _shipped("manager/controller_manager_config.yaml")
        setup = self.setup
        added = [f"kubeflow.org/{kind.lower()}" for kind in setup.integrations]
        versions = {kind: KINDS[kind].api_version.split("/") for kind in setup.external_frameworks}
        changes = {
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": self._port, "certDir": str(self._folder)},
            "leaderElection": {"leaderElect": False},
            "featureGates": {
                "AdmissionGatedBy": setup.admission_gates,
                "VisibilityOnDemand": False,  # It would write to /visibility.
            },
            "integrations": {
                "frameworks": shipped["integrations"]["frameworks"] + added,
                "externalFrameworks": [f"{k}.{v}.{group}" for k, (group, v) in versions.items()],
            },
            "waitForPodsReady": {
                "timeout": f"{setup.pods_ready_seconds}s",
                "requeuingStrategy": {"backoffBaseSeconds": setup.requeue_seconds},
            },
        }
        return merge(shipped, changes)

    async def _install(self):
        self._folder.mkdir(exist_ok=True)
        config = yaml.safe_load(self._config_file.read_text())
        config["users"][0]["user"]["as"] = USER
        (self._folder / "kubeconfig").write_text(yaml.safe_dump(config))

        await self._put(NAMESPACES, NAMESPACE, {})
        await self._put(SECRETS, SECRET, {})
        loopback = {"type": "ExternalName", "externalName": "localhost"}
        await self._put(SERVICES, SERVICE, {"spec": loopback})
        roles = _shipped("rbac/role.yaml") + _shipped("rbac/manager_secrets_role.yaml")
        # The names in these rules lack the prefix that Kueue's kustomization gives them.
        rules = [merge(rule, {"resourceNames": None}) for role in roles for rule in role["rules"]]
        await self._grant("kueue", rules)
        await define(self._client, [self._with_conversion(each) for each in definitions()])
        for shipped in _shipped("webhook/manifests.yaml"):
            resource = MUTATING if shipped["kind"] == MUTATING.kind else VALIDATING
            hooks = [
                each | {"clientConfig": self._address(each["clientConfig"]["service"]["path"])}
                for each in shipped["webhooks"]
            ]
            await self._put(resource, f"kueue-{shipped['metadata']['name']}", {"webhooks": hooks})

    def _address(self, path):
        return {
            "service": {"namespace": NAMESPACE, "name": SERVICE, "port": self._port, "path": path}
        }

    def _with_conversion(self, crd):
        (kustomization,) = _shipped("crd/kustomization.yaml")
        patch = {"path": f"patches/webhook_in_{crd['spec']['names']['plural']}.yaml"}
        if patch not in kustomization["patches"]:
            return crd
        webhook = {"clientConfig": self._address("/convert"), "conversionReviewVersions": ["v1"]}
        return merge(crd, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})

    async def _allow_reading(self, kinds):
        """Kueue's webhook for pods reads their owners, and its own role lacks some of the kinds."""
        rules = [
            {"apiGroups": [each.api_version.partition("/")[0]], "resources": [each.plural]}
            | {"verbs": ["get", "list", "watch"]}
            for each in (job_resource(KINDS[kind]) for kind in kinds)
        ]
        await self._grant("kueue-external-frameworks", rules)

    async def _grant(self, name, rules):
        await self._put(ROLES, name, {"rules": rules})
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": ROLES.kind, "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": USER}],
        }
        await self._put(BINDINGS, name, binding)

    async def _put(self, resource, name, fields):
        header = {"apiVersion": resource.api_version, "kind": resource.kind}
        body = header | {"metadata": {"name": name}} | fields
        await self._client.apply(resource, NAMESPACE, name, body)

    async def _mount_certificates(self):
        """Kueue writes its certificate to a Secret, and waits for a kubelet to mount that."""
        self.act()
        files = (await self._client.get(SECRETS, NAMESPACE, SECRET)).get("data", {})
        for name in sorted(files, reverse=True):  # It waits for tls.crt, so the key comes first.
            if not (self._folder / name).exists():
                (self._folder / name).write_bytes(base64.b64decode(files[name]))
        return files
