"""One shard has an extra column, and a layer refuses it in the middle of a progress bar."""

from common import CULPRIT
from ddp import Trainer, batch, join
from tqdm import tqdm

rank, trainer = join(), Trainer()
bar = tqdm(range(60), desc="epoch 1")
for step in bar:
    features = 17 if rank == CULPRIT and step == 35 else 16
    bar.set_postfix(loss=trainer.step(*batch(features)))
