"""What a story does with Kueue. The same calls work on the stand-in and on the real program."""

from contextlib import contextmanager

from tests.support.jobs import role
from tests.support.kueue.setups import AS_SHIPPED, GROUP, PRIORITY_CLASSES, resources
from tests.support.kueue.stand_in import workloads
from tests.support.store import merge, name_of, owner_of

RACK, HOSTNAME = "example.com/rack", "kubernetes.io/hostname"


def queued(manifest, queue="team", priority=None):
    """Return the manifest with a queue's label, and that of a WorkloadPriorityClass if given."""
    labels = {workloads.QUEUE: queue, f"{GROUP}/priority-class": priority}
    return merge(manifest, {"metadata": {"labels": labels}})


def cpus(replicas=1, restart=None, *, each=1, **others):
    """Return a role whose pods request one CPU each."""
    return role(replicas, restart, resources={"requests": {"cpu": str(each)}}, **others)


class Kueue:
    """This is `world.kueue`. Each `add_` method returns the name of what it has made."""

    def __init__(self, world, runner):
        """`runner` is a `KueueInMemory`, a `KueueOnServer` or a `KueueProgram`."""
        self.runner = runner
        self._world = world
        self._resources, self._added = {}, []
        world.kueue = self

    # Operating Kueue

    def start(self, setup=AS_SHIPPED):
        """Install Kueue, or restart it with another configuration."""
        self.runner.start(setup)
        self._resources = resources(setup.version) | {"PriorityClass": PRIORITY_CLASSES}
        self._world.learn(self._resources)
        self._world.settle()
        return self

    @contextmanager
    def down(self):
        """During the block Kueue decides nothing, and its webhooks cannot be reached."""
        self.runner.stop()
        yield
        self.start(self.runner.setup)

    def uninstall(self):
        self.runner.uninstall()

    def handles(self, kind):
        """True if Kueue's own integration makes the Workloads of this kind."""
        return kind in self.runner.setup.integrations

    # Queues

    def named(self, name):
        """Tests share a cluster, so objects that have no namespace have it in their names."""
        return f"{self._world.namespace}-{name}"

    def add_queue(self, name="team", *, flavors=None, checks=(), **quota):
        """Add a LocalQueue with a ClusterQueue of its own, in which higher priority preempts.

        The quota is given as `cpu=2`, or for each flavor in order, as `{name: {"cpu": 2}}`.
        """
        flavors = flavors or {self.add_flavor(name): quota}
        spec = {
            "namespaceSelector": {},
            "resourceGroups": _resource_groups(flavors),
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }
        if checks:
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": c} for c in checks]}
        cluster_queue = self._add("ClusterQueue", self.named(name), spec=spec)
        self._add("LocalQueue", name, spec={"clusterQueue": cluster_queue})
        self._world.until(lambda: workloads.holds(self._world.get("LocalQueue", name), "Active"))
        return name

    def set_quota(self, queue="team", **quota):
        self.edit_queue(queue, resourceGroups=_resource_groups({self.named(queue): quota}))

    def edit_queue(self, queue="team", **spec):
        self._world.patch("ClusterQueue", self.named(queue), {"spec": spec})
        self._world.settle()

    def add_flavor(self, name, **spec):
        return self._add("ResourceFlavor", self.named(name), spec=spec)

    def add_priority(self, name, value, kind="WorkloadPriorityClass", **fields):
        return self._add(kind, self.named(name), value=value, **fields)

    def add_check(self, name):
        """Add an admission check. The story plays its controller, with `answer_check`."""
        name = self._add("AdmissionCheck", self.named(name), spec={"controllerName": "test/check"})
        active = {"type": "Active", "status": "True", "reason": "Active", "message": ""}
        status = {"conditions": [active | {"lastTransitionTime": self._world.timestamp()}]}
        self._world.patch("AdmissionCheck", name, {"status": status}, "status")
        return name

    def add_racks(self, **racks):
        """Add nodes of one CPU each, given as `a=2`, and return a flavor with their topology."""
        pool = {"example.com/pool": self._world.namespace}
        ready = {"type": "Ready", "status": "True"}
        status = {"allocatable": {"cpu": "1", "pods": "9"}, "conditions": [ready]}
        for rack, count in racks.items():
            for name in (self._world.node_name(f"{rack}{number}") for number in range(count)):
                metadata = {"name": name, "labels": pool | {RACK: rack, HOSTNAME: name}}
                self._world.create({"kind": "Node", "metadata": metadata, "status": status})
        levels = [{"nodeLabel": RACK}, {"nodeLabel": HOSTNAME}]
        topology = self._add("Topology", self.named("racks"), spec={"levels": levels})
        return self.add_flavor("racks", nodeLabels=pool, topologyName=topology)

    def _add(self, kind, name, **fields):
        header = {"apiVersion": self._resources[kind].api_version, "kind": kind}
        self._added.append((kind, name))
        return name_of(self._world.create(header | {"metadata": {"name": name}} | fields))

    def remove_queues(self):
        """Otherwise each later test on this cluster would have more to list."""
        for kind, name in reversed(self._added):
            self._world.delete(kind, name)

    # Workloads

    def workload(self, job):
        """Return the job's Workload as it is stored, or None."""
        owned = [each for each in self._world.list("Workload") if owner_of(each) == job.uid]
        assert len(owned) < 2, f"{job.name} has several Workloads"
        return owned[0] if owned else None

    def condition(self, job, name):
        return workloads.condition(self.workload(job) or {}, name)

    def holds(self, job, name):
        return self.condition(job, name).get("status") == "True"

    def has_quota(self, job):
        return workloads.has_quota(self.workload(job) or {})

    def asks_for(self, job):
        """Return the count of each pod set of the job's Workload, less its reclaimable pods."""
        workload = self.workload(job)
        sets = workloads.pod_sets(workload) if workload else {}
        return {name: workloads.pods_wanted(workload, each) for name, each in sets.items()}

    def set_active(self, job, active):
        self._world.patch("Workload", name_of(self.workload(job)), {"spec": {"active": active}})
        self._world.settle()

    def delete_workload(self, job):
        self._world.delete("Workload", name_of(self.workload(job)))
        self._world.settle()

    def answer_check(self, job, state, message="", **fields):
        """Wait until the job has quota and its one admission check is open, and answer that."""

        def open_check():
            checks = workloads.status_of(self.workload(job) or {}).get("admissionChecks")
            return self.has_quota(job) and not self.holds(job, "Evicted") and checks

        (check,) = self._world.until(open_check)
        status = {"admissionChecks": [check | {"state": state, "message": message} | fields]}
        self._world.patch("Workload", name_of(self.workload(job)), {"status": status}, "status")
        self._world.settle()


def _resource_groups(flavors):
    offers = [
        {"name": name, "resources": [{"name": r, "nominalQuota": str(n)} for r, n in quota.items()]}
        for name, quota in flavors.items()
    ]
    return [{"coveredResources": list(next(iter(flavors.values()))), "flavors": offers}]
