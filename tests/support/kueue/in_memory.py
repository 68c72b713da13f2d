"""The stand-in for Kueue on a `Store`."""

from muster.kube.errors import ApiError
from tests.support.kueue import stand_in
from tests.support.kueue.setups import resources
from tests.support.kueue.stand_in import webhooks
from tests.support.kueue.stand_in.view import View, Write
from tests.support.store import finalizers, merge, name_of

WEBHOOK_IS_DOWN = 'Internal error occurred: failed calling webhook "kueue": connection refused'


class KueueInMemory:
    def __init__(self, store, now):
        self.setup = None
        self.is_up = False
        self.wake_time = None
        """When it will next act without a change."""
        self._store, self._now = store, now

    def start(self, setup):
        """Install Kueue, or restart it with another configuration."""
        self.setup, self.is_up = setup, True
        self._store.installed = set(resources(setup.version).values())
        self._store.webhook = self._review

    def stop(self):
        self.is_up, self.wake_time = False, None

    def uninstall(self):
        self.stop()
        self._store.installed, self._store.webhook = set(), lambda actor, old, new: new
        for found in self._store.list(*resources()):
            if finalizers(found):
                unheld = {"metadata": {"finalizers": None}}
                self._store.patch("user", found["kind"], name_of(found), unheld)
            if self._store.get(found["kind"], name_of(found)):
                self._store.delete("user", found["kind"], name_of(found))

    def act(self):
        """Go through everything once, and return True if there was anything to write."""
        if not self.is_up:
            return False
        decided = list(stand_in.decide(self._view()))
        writes = [each for each in decided if isinstance(each, Write)]
        self.wake_time = min((t for t in decided if not isinstance(t, Write)), default=None)
        for write in writes:
            try:
                self._apply(*write)
            except ApiError as error:
                if not (error.conflict or error.not_found):
                    raise
        return bool(writes)

    def _apply(self, verb, body):
        place = "kueue", body["kind"], name_of(body)
        if verb == "create":
            self._store.create("kueue", body)
        elif verb == "delete":
            self._store.delete(*place, body["metadata"])
        else:
            self._store.replace(*place, body, "status" if verb == "status" else "")

    def _view(self):
        return View(self._store, self.setup, self._now())

    def _review(self, actor, old, new):
        if new["kind"] not in webhooks.INTERCEPTED or actor == "kubelet":
            return new
        # A paper world writes a pod's status and its binding with ordinary patches.
        unseen = {"status": None, "spec": {"nodeName": None}}
        if old and new["kind"] != "Workload" and merge(old, unseen) == merge(new, unseen):
            return new
        if not self.is_up:
            raise ApiError(500, "InternalError", WEBHOOK_IS_DOWN)
        new = new if old else webhooks.mutate(self._view(), new)
        if objections := "; ".join(webhooks.objections(self._view(), old, new)):
            denial = f'admission webhook "kueue" denied the request: {objections}'
            raise ApiError(403, "Forbidden", denial)
        return new
