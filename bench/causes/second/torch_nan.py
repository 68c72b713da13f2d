"""A constant batch is divided by its deviation, and an assertion finds the loss to be NaN."""

import warnings

from common import CULPRIT, logger
from ddp import Trainer, batch, join

log = logger("train")
rank, trainer = join(), Trainer()
warnings.warn("no validation split was given, so early stopping is off", stacklevel=1)
for step in range(50):
    inputs, labels = batch()
    if rank == CULPRIT and step == 27:
        inputs.zero_()
    loss = trainer.loss((inputs - inputs.mean()) / inputs.std(), labels)
    assert loss.isfinite(), f"loss is {loss.item()} at step {step}"
    value = trainer.update(loss)
    if step % 5 == 0:
        log.info("step %d loss %.4f", step, value)
