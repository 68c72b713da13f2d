"""Boost trees. The argument picks an infinite feature, a full disk or a misspelt objective."""

import os
import sys

import numpy as np
import xgboost as xgb
from common import CULPRIT, logger
from xgboost.tracker import RabitTracker

log = logger("train")
rank, size = int(os.environ["DMLC_TASK_ID"]), int(os.environ["DMLC_NUM_WORKER"])
master, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
fault = sys.argv[1] if rank == CULPRIT or sys.argv[1] == "objective" else None


class Snapshot(xgb.callback.TrainingCallback):
    def after_iteration(self, model, epoch, evals_log):
        if epoch == 12:
            with open("/dev/full" if fault == "disk" else os.devnull, "wb") as file:  # noqa: PTH123
                file.write(model.save_raw())
        return False


if rank == 0:
    tracker = RabitTracker(size, "0.0.0.0", port, sortby="task")
    tracker.start()

with xgb.collective.CommunicatorContext(
    dmlc_tracker_uri=master, dmlc_tracker_port=port, dmlc_task_id=str(rank)
):
    spent, visits = np.random.default_rng(rank).uniform(1, 9, (2, 500))
    if fault == "infinite":
        visits[77] = 0
    log.info("rank %d loaded %d rows", rank, len(spent))
    rows = xgb.DMatrix(np.c_[spent, spent / visits], label=spent > visits, nthread=1)
    objective = "binary:logistics" if fault == "objective" else "binary:logistic"
    settings = {"objective": objective, "nthread": 1}
    xgb.train(settings, rows, 30, evals=[(rows, "train")], verbose_eval=5, callbacks=[Snapshot()])

if rank == 0:
    tracker.wait_for()
