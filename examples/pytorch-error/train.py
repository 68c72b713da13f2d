"""A training in which the last rank meets a bad sample, and is then slow to exit."""

import atexit
import time

import torch
import torch.distributed as dist


def load_batch(step):
    if step == 5 and dist.get_rank() == dist.get_world_size() - 1:
        atexit.register(time.sleep, 20)  # As if it had metrics to upload.
        raise ValueError("row 12 of shard 7 has no label")
    return torch.rand(1)


dist.init_process_group("gloo")
try:
    for step in range(100):
        dist.all_reduce(load_batch(step))
finally:
    dist.destroy_process_group()
