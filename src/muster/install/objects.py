"""Every object of an installation except the CRDs.

The chart's templates make the same objects, and a test holds the two equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from muster.api.fields import Json
from muster.install import rbac
from muster.install.alerts import rule_groups
from muster.install.kind_choice import Kinds, kinds_in
from muster.install.protection import KEEP_ANNOTATIONS, crd_policy
from muster.install.rbac import Permission

NAME = "muster"
NAMESPACE = "muster-system"
VERSION = version("muster-operator")
UNPUBLISHED_IMAGE = f"muster:{VERSION}"
"""The tag that building the Dockerfile gives. No registry has this image."""

LABELS = {"app.kubernetes.io/name": NAME}
OPERATOR = LABELS | {"app.kubernetes.io/component": "operator"}
SUPERVISOR_SERVICE, SUPERVISOR_PORT = f"{NAME}-supervisors", 8082
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Installation:
    namespace: str = NAMESPACE
    image: str = UNPUBLISHED_IMAGE
    watched: str = ""
    """The only namespace whose jobs the operator runs, which is also its own. Empty means all."""
    args: Sequence[str] = ()
    replicas: int = 2
    monitoring: bool = False
    """True to add a ServiceMonitor and a PrometheusRule."""
    supervises: bool = True
    """False while it keeps an image of the first release, which has no flags for supervisors."""
    # Memory grows with the jobs and their pods, so a limit would turn a busy day into an outage.
    resources: Json = field(
        default_factory=lambda: {"requests": {"cpu": "100m", "memory": "128Mi"}}
    )

    @property
    def kinds(self) -> Kinds:
        """The kinds whose CRDs and permissions belong to this installation."""
        return kinds_in(self.args)

    @property
    def supervisor_url(self) -> str:
        return f"http://{SUPERVISOR_SERVICE}.{self.namespace}.svc:{SUPERVISOR_PORT}"

    @property
    def supervisor_flags(self) -> list[str]:
        """These come before `args`, which can therefore override them."""
        address = f"--supervisor-bind-address=:{SUPERVISOR_PORT}"
        return [address, f"--supervisor-url={self.supervisor_url}"] if self.supervises else []


def objects(installation: Installation) -> list[Json]:
    """All of the installation's objects, in the order in which they are applied."""
    scope = namespaced_rbac(installation) if installation.watched else cluster_scoped(installation)
    home = [] if installation.watched else [namespace(installation)]
    return [
        *home,
        *account(installation),
        *scope,
        *workload(installation),
        *(monitoring(installation) if installation.monitoring else ()),
    ]


def namespace(installation: Installation) -> Json:
    """The operator's Namespace.

    It may come to hold jobs, so it has the same keep annotations as CRDs.
    """
    metadata: Json = {"name": installation.namespace, "annotations": dict(KEEP_ANNOTATIONS)}
    # Another namespace may have pods that need more privileges.
    if installation.namespace == NAMESPACE:
        metadata["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def account(installation: Installation) -> list[Json]:
    service_account = _object("v1", "ServiceAccount", NAME, installation.namespace)
    return [
        service_account,
        *_grant(f"{NAME}-election", rbac.IN_OWN_NAMESPACE, installation, installation.namespace),
    ]


def namespaced_rbac(installation: Installation) -> list[Json]:
    granted = rbac.in_namespaces(installation.kinds)
    return _grant(NAME, granted, installation, installation.namespace)


def cluster_scoped(installation: Installation) -> list[Json]:
    """The objects that only a cluster-wide installation has."""
    return [*cluster_rbac(installation), *crd_policy(installation.kinds, LABELS)]


def cluster_rbac(installation: Installation) -> list[Json]:
    kinds = installation.kinds
    granted = [*rbac.in_namespaces(kinds), *rbac.in_cluster(kinds)]
    levels = {"admin": rbac.to_edit, "edit": rbac.to_edit, "view": rbac.to_view}
    return [
        *_grant(NAME, granted, installation, ""),
        *(_user_role(level, permissions(kinds)) for level, permissions in levels.items()),
    ]


def workload(installation: Installation) -> list[Json]:
    selector = {"matchLabels": OPERATOR}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
    pod = {
        "serviceAccountName": NAME,
        # The image names the user. OpenShift assigns its own, and would refuse one named here.
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [_operator(installation)],
        "topologySpreadConstraints": [spread | {"whenUnsatisfiable": "ScheduleAnyway"}],
        "volumes": [
            {"name": "config", "configMap": {"name": NAME, "optional": True}},
            {"name": "secrets", "secret": {"secretName": NAME, "optional": True}},
        ],
    }
    template = {
        "metadata": {"labels": OPERATOR | {"sidecar.istio.io/inject": "false"}},
        "spec": pod,
    }
    deployment = {"replicas": installation.replicas, "selector": selector, "template": template}
    # A missing permission makes every replica unready, which must not block a drain.
    budget = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": selector,
    }
    port = {"name": "metrics", "port": 8080, "targetPort": "metrics"}
    service = _object(
        "v1", "Service", NAME, installation.namespace, spec={"selector": OPERATOR, "ports": [port]}
    )
    service["metadata"]["annotations"] = {
        "prometheus.io/scrape": "true",
        "prometheus.io/port": "8080",
    }
    return [
        _object("apps/v1", "Deployment", NAME, installation.namespace, spec=deployment),
        _object("policy/v1", "PodDisruptionBudget", NAME, installation.namespace, spec=budget),
        service,
        _supervisor_service(installation),
    ]


def _supervisor_service(installation: Installation) -> Json:
    """It leads to every replica. A standby refuses, and the supervisor then connects again."""
    port = {"name": "supervisors", "port": SUPERVISOR_PORT, "targetPort": "supervisors"}
    # A leader that lacks one permission is not Ready, and still runs all the jobs that it can.
    spec = {"selector": OPERATOR, "ports": [port], "publishNotReadyAddresses": True}
    return _object("v1", "Service", SUPERVISOR_SERVICE, installation.namespace, spec=spec)


def monitoring(installation: Installation) -> list[Json]:
    scrape = {"selector": {"matchLabels": LABELS}, "endpoints": [{"port": "metrics"}]}
    specs = {"ServiceMonitor": scrape, "PrometheusRule": {"groups": rule_groups()}}
    return [
        _object("monitoring.coreos.com/v1", kind, NAME, installation.namespace, spec=spec)
        for kind, spec in specs.items()
    ]


def _operator(installation: Installation) -> Json:
    def probe(path: str, period: int, failures: int) -> Json:
        timing = {"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}
        return {"httpGet": {"path": path, "port": "probes"}, **timing}

    flags = [f"--namespace={installation.watched}", *installation.supervisor_flags]
    return {
        "name": NAME,
        "image": installation.image,
        "args": ["operator", "--leader-elect", *flags, *installation.args],
        "resources": installation.resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "ports": [
            {"name": "metrics", "containerPort": 8080},
            {"name": "probes", "containerPort": 8081},
            {"name": "supervisors", "containerPort": SUPERVISOR_PORT},
        ],
        "livenessProbe": probe("/healthz", period=20, failures=6),
        "readinessProbe": probe("/readyz", period=2, failures=15),
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/muster/config", "readOnly": True},
            {"name": "secrets", "mountPath": "/etc/muster/secrets", "readOnly": True},
        ],
    }


def _grant(
    name: str, granted: Sequence[Permission], installation: Installation, where: str
) -> list[Json]:
    kind = "Role" if where else "ClusterRole"
    return [
        _object(f"{_RBAC}/v1", kind, name, where, rules=_rules(granted)),
        _object(
            f"{_RBAC}/v1",
            f"{kind}Binding",
            name,
            where,
            roleRef={"apiGroup": _RBAC, "kind": kind, "name": name},
            subjects=[
                {"kind": "ServiceAccount", "name": NAME, "namespace": installation.namespace}
            ],
        ),
    ]


def _user_role(level: str, granted: Sequence[Permission]) -> Json:
    """A ClusterRole that is aggregated into Kubernetes' and Kubeflow's roles of that level."""
    role = _object(f"{_RBAC}/v1", "ClusterRole", f"{NAME}-{level}", "", rules=_rules(granted))
    role["metadata"]["labels"] = LABELS | {
        f"{_RBAC}/aggregate-to-{level}": "true",
        f"rbac.authorization.kubeflow.org/aggregate-to-kubeflow-{level}": "true",
    }
    return role


def _rules(granted: Sequence[Permission]) -> list[Json]:
    return [rule for permission in granted for rule in permission.rules()]


def _object(api_version: str, kind: str, name: str, where: str, **fields: object) -> Json:
    metadata = {"name": name, **({"namespace": where} if where else {}), "labels": LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
