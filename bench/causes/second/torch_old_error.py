"""Healthy ranks log a missing cache at the start. Much later, another divides by zero."""

import time
from pathlib import Path

from common import CULPRIT, logger
from ddp import Trainer, batch, join

log = logger("train")
rank, trainer = join(), Trainer()
if rank != CULPRIT:
    try:
        Path("cache/statistics.json").read_text()
    except OSError:
        log.exception("could not read the cached statistics, computing them again")

for epoch in range(8):
    for step in range(30):
        time.sleep(0.01)  # Reading a batch.
        loss = trainer.step(*batch())
        if step % 10 == 0:
            log.info("epoch %d step %d loss %.4f", epoch, step, loss)
    held_out = [] if rank == CULPRIT and epoch == 6 else [batch()]
    scores = [(trainer.net(x).argmax(1) == y).float().mean().item() for x, y in held_out]
    log.info("epoch %d accuracy %.3f", epoch, sum(scores) / len(scores))
