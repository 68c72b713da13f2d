"""A line of one shard is cut short, and the reader raises its own error from the parser's."""

import json

import torch.distributed as dist
from common import CULPRIT, logger
from ddp import Trainer, batch, join


class ShardError(Exception):
    pass


def records(rank):
    for number in range(40):
        line = '{"text": "hel' if rank == CULPRIT and number == 23 else '{"text": "hello"}'
        try:
            yield json.loads(line)
        except ValueError as error:
            raise ShardError(f"train-{rank:05}.jsonl is corrupt at line {number}") from error


log = logger("train")
rank, trainer = join(), Trainer()
try:
    for step, _ in enumerate(records(rank)):
        loss = trainer.step(*batch())
        if step % 10 == 0:
            log.info("rank %d step %d loss %.4f", rank, step, loss)
finally:
    dist.destroy_process_group()
