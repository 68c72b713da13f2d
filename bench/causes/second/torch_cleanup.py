"""The failing rank leaves the group and then uploads its outputs, so it exits last."""

import gc
import time

import torch
import torch.distributed as dist
from common import CULPRIT, logger
from ddp import batch, join

CLASSES = {"cat": 0, "dog": 1}
log = logger("features")
rank = join()
unsent = []
try:
    for step in range(40):
        label = "Dog" if rank == CULPRIT and step == 18 else "dog"
        unsent.append(batch()[0].mean(0))
        counts = torch.zeros(len(CLASSES))
        counts[CLASSES[label]] += 1
        dist.all_reduce(counts)
        if step % 5 == 0:
            log.info("batch %d: %d labelled", step, counts.sum())
finally:
    dist.destroy_process_group()
    gc.collect()
    log.info("uploading %d feature files", len(unsent))
    # The culprit also has the slowest link to the store.
    time.sleep(3 if rank == CULPRIT else 0)
    log.info("upload finished")
