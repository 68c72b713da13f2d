"""The command lines of etcd and of Kubernetes' own programs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from muster.local.processes.process import Component

API_SERVER = "kube-apiserver"
ETCD_DATA = "etcd"

# Sockets in the cluster's private folder. etcd wants a port in their names. They are relative
# because the whole path of a socket may have only 107 bytes.
ETCD_CLIENTS = "unix://etcd.sock:0"
ETCD_PEERS = "unix://etcd-peer.sock:0"

UNLIMITED = {"kube-api-qps": "5000", "kube-api-burst": "10000"}
ALONE = {"kubeconfig": "kubeconfig", "leader-elect": "false", "secure-port": "0"}


@dataclass(frozen=True)
class ControlPlaneCommands:
    programs: Path
    folder: Path

    def etcd(self, durable: bool) -> Component:
        flags = {
            "name": "local",
            "data-dir": ETCD_DATA,
            "listen-client-urls": ETCD_CLIENTS,
            "advertise-client-urls": ETCD_CLIENTS,
            "listen-peer-urls": ETCD_PEERS,
            "initial-advertise-peer-urls": ETCD_PEERS,
            "initial-cluster": f"local={ETCD_PEERS}",
            # Even a lone member waits this many milliseconds before it elects itself.
            "election-timeout": "150",
            "heartbeat-interval": "30",
            "enable-grpc-gateway": "false",
            "logger": "zap",
            "log-level": "error",
            "unsafe-no-fsync": str(not durable),
        }
        sockets = [self.folder / url.removeprefix("unix://") for url in (ETCD_CLIENTS, ETCD_PEERS)]
        return replace(
            self._component("etcd", flags), leftovers=sockets, grace_seconds=5 if durable else 0
        )

    def api_server(self, port: int, overrides: Mapping[str, str]) -> Component:
        flags = {
            "etcd-servers": ETCD_CLIENTS,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": str(port),
            # Endpoints may not hold a loopback address.
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/16",
            "tls-cert-file": "pki/apiserver.crt",
            "tls-private-key-file": "pki/apiserver.key",
            "client-ca-file": "pki/ca.crt",
            "anonymous-auth": "false",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "pki/service-accounts.key",
            "service-account-signing-key-file": "pki/service-accounts.key",
            "kubelet-preferred-address-types": "InternalIP",
            "kubelet-certificate-authority": "pki/ca.crt",
            "kubelet-client-certificate": "pki/node-client.crt",
            "kubelet-client-key": "pki/node-client.key",
            "allow-privileged": "true",
            # With this plugin, a new node takes no pods until the controller manager has seen it.
            "disable-admission-plugins": "TaintNodesByCondition",
            # This etcd cannot report its progress on request. Streamed lists need that, and with
            # them on, a watch that names no version fails with "Too large resource version".
            "feature-gates": "WatchList=false",
        }
        return self._component(API_SERVER, {**flags, **overrides})

    def controller_manager(self, controllers: Sequence[str]) -> Component:
        flags = {
            **ALONE,
            **UNLIMITED,
            "controllers": ",".join(controllers),
            "root-ca-file": "pki/ca.crt",
            "service-account-private-key-file": "pki/service-accounts.key",
            # It would otherwise create this folder under /usr.
            "flex-volume-plugin-dir": "volume-plugins",
            "feature-gates": "WatchListClient=false",
        }
        return self._component("kube-controller-manager", flags)

    def scheduler(self) -> Component:
        return self._component("kube-scheduler", {**ALONE, **UNLIMITED})

    def _component(self, name: str, flags: Mapping[str, str]) -> Component:
        command = [str(self.programs / name), *(f"--{key}={value}" for key, value in flags.items())]
        # The environment is empty, because a user's ETCD_ or proxy variables would misconfigure
        # these programs.
        return Component(name, command, self.folder, environment={})
