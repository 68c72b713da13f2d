"""Reading the Workload object in which Kueue records the admission of a queued job."""

from dataclasses import dataclass

from muster.api import kueue
from muster.api.fields import Json
from muster.client.jobs.lookup import ClusterObject
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, preferred_version
from muster.kube.resources import Resource

GROUP = "kueue.x-k8s.io"


@dataclass(frozen=True)
class Workload:
    resource: Resource
    body: Json

    @property
    def active(self) -> bool:
        return self.body["spec"].get("active") is not False

    @property
    def why_held(self) -> str:
        """Why the Workload is not admitted, in Kueue's words if it gives any.

        Empty if it is admitted.
        """
        conditions = {
            each["type"]: each for each in self.body.get("status", {}).get("conditions", [])
        }
        if not self.active:
            return "its Workload is not active"
        for name, status in (
            ("QuotaReserved", "False"),
            ("Evicted", "True"),
            ("Admitted", "False"),
        ):
            if conditions.get(name, {}).get("status") == status:
                return str(conditions[name].get("message") or conditions[name].get("reason", ""))
        return ""

    def original_template(self, role: str) -> Json | None:
        pod_sets = self.body["spec"].get("podSets", [])
        return next((each["template"] for each in pod_sets if each["name"] == role.lower()), None)


async def workload_of(client: Client, job: ClusterObject) -> Workload | None:
    if kueue.QUEUE not in job.metadata.labels:
        return None
    try:
        resource = Resource(await preferred_version(client, GROUP), "Workload", "workloads")
    except UnknownKindError:
        return None
    for body in await client.list_all(resource, job.metadata.namespace):
        if any(
            each["uid"] == job.metadata.uid for each in body["metadata"].get("ownerReferences", [])
        ):
            return Workload(resource, body)
    return None
