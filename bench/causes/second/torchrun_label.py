"""One shard has a label beyond the last class. The entry point has torchrun's `record`."""

import torch.distributed as dist
from common import CULPRIT
from ddp import Trainer, batch, join
from torch.distributed.elastic.multiprocessing.errors import record
from tqdm import trange


@record
def main():
    rank, trainer = join(), Trainer()
    for step in trange(40, disable=rank != 0):
        inputs, labels = batch()
        if rank == CULPRIT and step == 19:
            labels[5] = 4
        trainer.step(inputs, labels)
    dist.destroy_process_group()


main()
