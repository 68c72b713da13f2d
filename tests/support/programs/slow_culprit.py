"""A PyTorch program whose last rank raises, and exits only after the ranks that lose it."""

import os
import sys
import threading

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == dist.get_world_size() - 1:
    if "--fill-memory" in sys.argv:
        b"x" * 2**31
    # This thread keeps the process alive until it is stopped.
    threading.Thread(target=threading.Event().wait).start()
    dist.destroy_process_group()
    raise ValueError(f"row 12 of shard {os.environ['RANK']} has no label")
dist.all_reduce(torch.ones(1))
