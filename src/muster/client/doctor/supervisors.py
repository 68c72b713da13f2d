"""Whether supervisors can reach the operator, and it can check their tokens.

This command runs outside the pods' network, so only the jobs can show that the way is open.
"""

import re
from collections.abc import AsyncIterator

from muster.api.fields import Json
from muster.api.supervision import KEYS_PATH, UNHEARD
from muster.client.doctor.findings import Finding, ok, problem, unknown, warning
from muster.client.doctor.survey import Muster, Survey, visible_namespace
from muster.client.jobs.lookup import select
from muster.install.deployments import flag_value, main_container
from muster.kube import reviews
from muster.kube.client import Client
from muster.kube.errors import Access, ApiError, KubeError, UnreachableError
from muster.kube.resources import SERVICES
from muster.model.job import Job

_SERVICE_URL = re.compile(r"http://([^.]+)\.([^.]+)\.svc[^:/]*(?::([0-9]+))?/?")
_REPAIR = "run `muster install`, or upgrade the Helm release"


async def check(survey: Survey) -> AsyncIterator[Finding]:
    yield await _jobs(survey)
    for muster in survey.musters:
        if muster.deployment:
            async for finding in _installation(survey.client, muster, muster.deployment):
                yield finding


async def _jobs(survey: Survey) -> Finding:
    namespace = await visible_namespace(survey, Access("list", "pods"))
    try:
        found = await select(survey.client, namespace or None)
    except (ApiError, UnreachableError):
        raise
    except KubeError:
        return unknown("not checked, because no kind of job is installed", remedy="")
    for each in found:
        job = each.parsed
        if isinstance(job, Job) and not job.status.ending and UNHEARD in job.status.message:
            return problem(
                f"a supervisor of {each} in {job.namespace} {UNHEARD}",
                "let its pods resolve and connect to --supervisor-url, in each NetworkPolicy too",
            )
    return ok(f"no job says that a supervisor {UNHEARD}")


async def _installation(client: Client, muster: Muster, deployment: Json) -> AsyncIterator[Finding]:
    url = flag_value(muster.args, "supervisor-url")
    address = flag_value(muster.args, "supervisor-bind-address")
    if not url or address in ("", "0"):
        yield warning(
            f"{muster.title} has no endpoint for supervisors, so its jobs run unsupervised",
            "run `muster install --image IMAGE`, or set --supervisor-bind-address and "
            "--supervisor-url",
        )
        return
    if fault := await _service_fault(client, url, address.rpartition(":")[2], deployment):
        yield problem(f"supervisors call {url}, but {fault}", _REPAIR)
    else:
        yield ok(f"{muster.title} takes their reports at {url}")

    home = deployment["metadata"]["namespace"]
    account = deployment["spec"]["template"]["spec"].get("serviceAccountName", "default")
    if not await reviews.may_account_read(client, home, account, KEYS_PATH):
        yield problem(
            f"the service account {home}/{account} may not read {KEYS_PATH}, to check their tokens",
            "bind it to the ClusterRole system:service-account-issuer-discovery",
        )


async def _service_fault(client: Client, url: str, listening: str, deployment: Json) -> str:
    """Follow a URL that names a Service to the operator's port. Any other is not checked."""
    if "$(" in url + listening or not (parts := _SERVICE_URL.fullmatch(url)):
        return ""
    name, namespace, port = parts.groups("80")
    if not (service := await client.get(SERVICES, namespace, name)):
        return f"there is no Service {namespace}/{name}"
    spec, labels = service["spec"], deployment["spec"]["template"]["metadata"]["labels"]
    is_near = namespace == deployment["metadata"]["namespace"]
    if not (is_near and spec.get("selector") and spec["selector"].items() <= labels.items()):
        return "that Service does not select the operator's pods"
    named = {p.get("name"): p["containerPort"] for p in main_container(deployment).get("ports", ())}
    targets = [each["targetPort"] for each in spec.get("ports", ()) if each["port"] == int(port)]
    if listening not in (str(named.get(each, each)) for each in targets):
        return f"that Service does not lead to the port {listening}, where the operator listens"
    return ""
