"""Pointing every Kubernetes client in a pod at the local cluster instead of the user's own."""

import base64
import os
import pwd
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import yaml
from yarl import URL

from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.kubeconfig import SERVICE_ACCOUNT
from muster.kube.resources import SERVICE_ACCOUNTS, Resource
from muster.local.node.sandboxes.sandbox import Mount

# kubectl, client libraries, Helm, Terraform, Ansible, Skaffold, Argo and Kubeflow read these.
_CHOOSES_A_CLUSTER = re.compile(
    r"KUBE(CONFIG|CONTEXT|CACHEDIR|RC|(CTL|RNETES)?_.*)|POD_NAMESPACE"
    r"|HELM_(KUBE.*|NAMESPACE|DRIVER.*)|K8S_AUTH_.*|SKAFFOLD_(KUBE.*|NAMESPACE)"
    r"|ARGO(CD)?_.*|KF_PIPELINES_.*"
)

KUBE = ".kube"
ACCOUNT_NAMESPACE, ACCOUNT = "kube-system", "muster-local-pods"
TOKEN_SECONDS = 10 * 365 * 24 * 3600
_RBAC = "rbac.authorization.k8s.io"
_BINDINGS = Resource(f"{_RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)


@dataclass(frozen=True)
class ApiAccess:
    """One pod's credentials. They are an administrator's, since a pod can do what its user can."""

    server: str
    kubeconfig: bytes
    authority: bytes
    namespace: str

    @classmethod
    def read(cls, cluster_kubeconfig: Path, namespace: str) -> "ApiAccess":
        config = yaml.safe_load(cluster_kubeconfig.read_bytes())
        config["contexts"][0]["context"]["namespace"] = namespace
        cluster = config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"])
        return cls(cluster["server"], msgspec.json.encode(config), authority, namespace)

    @property
    def port(self) -> int:
        return URL(self.server).port or 443

    def write_kubeconfig(self, folder: Path) -> None:
        (folder / KUBE).mkdir(exist_ok=True)
        (folder / KUBE / "config").touch(0o600)  # Helm warns about a file that others can read.
        (folder / KUBE / "config").write_bytes(self.kubeconfig)

    async def write_service_account(self, folder: Path, client: Client) -> None:
        """Write a service account's files, for clients that look only where a kubelet puts them."""
        token = await _token(client)
        files = {
            "token": token.encode(),
            "ca.crt": self.authority,
            "namespace": self.namespace.encode(),
        }
        (folder / SERVICE_ACCOUNT.name).mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / SERVICE_ACCOUNT.name / name).write_bytes(content)

    def inherited(
        self, variables: Mapping[str, str], folder: Path, mounted: bool
    ) -> dict[str, str]:
        """Adapt the user's variables. `folder` is where the pod sees the files that we wrote."""
        kept = {k: v for k, v in variables.items() if not _CHOOSES_A_CLUSTER.fullmatch(k)}
        kept["KUBECONFIG"] = str(folder / KUBE / "config")
        kept["KUBECACHEDIR"] = str(folder / KUBE / "cache")
        if mounted:  # Otherwise any token in the usual place is for the user's own cluster.
            kept["KUBERNETES_SERVICE_HOST"] = URL(self.server).host or ""
            kept["KUBERNETES_SERVICE_PORT"] = str(self.port)
        return kept


def credential_mounts(folder: Path, named: list[Path]) -> list[Mount]:
    """Cover the user's credentials with the pod's. `named` is the container's own KUBECONFIG."""
    # The whole folder is covered, because a mount on a file ends when someone replaces that file.
    covers = [
        Mount(str(folder / KUBE), str(kube), if_present=True)
        for kube in _kube_folders()
        if not any(
            file.is_relative_to(kube) or file.is_relative_to(kube.resolve()) for file in named
        )
    ]
    return [
        Mount(str(folder / SERVICE_ACCOUNT.name), str(SERVICE_ACCOUNT), read_only=True),
        *covers,
    ]


def _kube_folders() -> set[Path]:
    """The user's .kube folders. Programs find the home folder in HOME or in the user database."""
    homes = {Path.home()}
    with suppress(KeyError):
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return {home / KUBE for home in homes if os.access(home / KUBE, os.F_OK)}


async def _token(client: Client) -> str:
    path = SERVICE_ACCOUNTS.path(ACCOUNT_NAMESPACE, ACCOUNT, "token")
    request = msgspec.json.encode({"spec": {"expirationSeconds": TOKEN_SECONDS}})
    try:
        answer = await client.transport.request("POST", path, body=request)
    except ApiError as error:
        if not error.not_found:
            raise
        await _create_account(client)
        answer = await client.transport.request("POST", path, body=request)
    return str(msgspec.json.decode(answer)["status"]["token"])


async def _create_account(client: Client) -> None:
    """Create the pods' account.

    The binding comes first, so the account never lacks its permissions.
    """
    named = {"metadata": {"name": ACCOUNT}}
    binding = {
        "apiVersion": _BINDINGS.api_version,
        "kind": _BINDINGS.kind,
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": ACCOUNT_NAMESPACE}],
    }
    await client.apply(_BINDINGS, None, ACCOUNT, binding | named)
    account = {"apiVersion": "v1", "kind": "ServiceAccount"}
    await client.apply(SERVICE_ACCOUNTS, ACCOUNT_NAMESPACE, ACCOUNT, account | named)
