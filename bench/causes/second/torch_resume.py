"""Every rank resumes from the checkpoint of a model with another number of classes."""

import torch
from common import logger
from ddp import Trainer, batch, join

log = logger("train")
rank, trainer = join(), Trainer()
saved = trainer.net.state_dict() | {"2.weight": torch.zeros(10, 32), "2.bias": torch.zeros(10)}
log.info("rank %d is resuming from step 1200", rank)
trainer.net.load_state_dict(saved)
for _ in range(20):
    trainer.step(*batch())
