"""A real node: containerd, the kubelet, kube-proxy and CoreDNS."""

import json
import os
import socket
import subprocess
from pathlib import Path

from muster.local.processes.process import Component
from tests.cluster.images import BASE
from tests.cluster.supplies import CNI_PLUGINS

NAME = "real"
ADDRESS = "10.88.0.1"
POD_RANGE = "10.88.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
BRIDGE = "pods"
RUNTIME = Path("/run/containerd/containerd.sock")


def prepare_network():
    socket.sethostname(NAME)
    for command in (
        # A bridge would otherwise take a pod's hardware address, and change it as pods come and go.
        f"link add {BRIDGE} address 02:00:00:00:00:01 type bridge",
        f"address add {ADDRESS}/16 dev {BRIDGE}",
        f"link set {BRIDGE} up",
    ):
        subprocess.run(["ip", *command.split()], check=True)


def containerd(folder):
    ipam = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "ipam": ipam}
    (folder / "cni").mkdir()
    (folder / "cni/pods.conf").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pods", **bridge})
    )
    (folder / "containerd.toml").write_text(f"""\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BASE}"
restrict_oom_score_adj = true
disable_apparmor = true  # It would load a profile into the host's kernel.
cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = "{folder}/cni"}}
""")
    return Component("containerd", ["containerd", "--config=containerd.toml"], folder)


async def serves_cri(containerd):
    """The kubelet asks once, and exits if there is no answer. These are the two last steps."""
    log = containerd.log.read_text()
    return "containerd successfully booted" in log and "Start streaming server" in log


def kubelet(folder):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{RUNTIME}",
        "tlsCertFile": "pki/node.crt",
        "tlsPrivateKeyFile": "pki/node.key",
        "authentication": {"x509": {"clientCAFile": "pki/ca.crt"}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        # An image could not be pulled again, and a busy host must not cause evictions.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "0%"},
    }
    (folder / "kubelet.json").write_text(json.dumps(config))
    flags = ["--config=kubelet.json", "--kubeconfig=kubeconfig", f"--node-ip={ADDRESS}"]
    return Component("kubelet", ["kubelet", *flags], folder)


def kube_proxy(folder):
    # Debian's iptables is a front for nftables, whose compatibility layer a kernel may lack.
    legacy = folder / "iptables"
    legacy.mkdir()
    for name in ("iptables", "iptables-save", "iptables-restore"):
        (legacy / name).symlink_to("/usr/sbin/xtables-legacy-multi")
    # With no size given for the table of connections, it leaves the host's as it is.
    flags = ["--kubeconfig=kubeconfig", f"--cluster-cidr={POD_RANGE}", "--conntrack-max-per-core=0"]
    path = f"{legacy}:{os.environ['PATH']}"
    return Component("kube-proxy", ["kube-proxy", *flags], folder, {"PATH": path})


def coredns(folder):
    (folder / "Corefile").write_text(f"""\
. {{
    bind {ADDRESS}
    kubernetes cluster.local {{
        kubeconfig kubeconfig muster-local
    }}
}}
""")
    return Component("coredns", ["coredns"], folder)
