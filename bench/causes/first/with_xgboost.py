"""Grow one tree at each step."""

import os

import faults
import numpy as np
import xgboost as xgb
from xgboost.tracker import RabitTracker

rank, port = int(os.environ["DMLC_TASK_ID"]), int(os.environ["DMLC_TRACKER_PORT"])


class Fault(xgb.callback.TrainingCallback):
    def before_iteration(self, model, epoch, evals_log):
        faults.at_step(epoch, rank)
        return False


if rank == 0:
    tracker = RabitTracker(int(os.environ["DMLC_NUM_WORKER"]), "0.0.0.0", port, sortby="task")
    tracker.start()
with xgb.collective.CommunicatorContext(
    dmlc_tracker_uri=os.environ["DMLC_TRACKER_URI"], dmlc_tracker_port=port, dmlc_task_id=str(rank)
):
    points = np.random.default_rng(rank).normal(size=(100, 2))
    xgb.train({"nthread": 1}, xgb.DMatrix(points, label=points[:, 0]), 10, callbacks=[Fault()])
if rank == 0:
    tracker.wait_for()
