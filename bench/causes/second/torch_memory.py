"""One rank's cache of batches outgrows its memory."""

from common import CULPRIT, logger, run_out_of_memory
from ddp import Trainer, batch, join

log = logger("train")
rank, trainer = join(), Trainer()
cache = []
for step in range(50):
    cache.append(batch())
    if rank == CULPRIT and step == 31:
        run_out_of_memory()
    loss = trainer.step(*cache[-1])
    if step % 10 == 0:
        log.info("rank %d step %d loss %.4f cached %d", rank, step, loss, len(cache))
