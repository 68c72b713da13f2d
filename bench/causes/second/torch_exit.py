"""A rank finds too little disk for its checkpoint, says so, and calls sys.exit."""

import sys

from common import CULPRIT, logger
from ddp import Trainer, batch, join

log = logger("train")
rank, trainer = join(), Trainer()
for epoch in range(5):
    losses = [trainer.step(*batch()) for _ in range(10)]
    log.info("epoch %d loss %.4f", epoch, sum(losses) / len(losses))
    free = 0.4 if rank == CULPRIT and epoch == 2 else 40
    if free < 2:
        log.error("only %.1f GiB are free for checkpoints, stopping", free)
        sys.exit(4)
