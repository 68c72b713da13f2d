"""A training in which the last rank hangs at step 20, while a monitor goes on printing."""

import queue
import threading
import time

import torch
import torch.distributed as dist
from torch import nn

STEPS = 100


def monitor():
    while True:
        time.sleep(5)
        print("monitor: the process is alive")


def load_batch(step):
    if step == 20 and rank == dist.get_world_size() - 1:
        queue.Queue().get()  # As if the thread that fills the queue had died.
    return torch.rand(64, 1)


dist.init_process_group("gloo")
rank = dist.get_rank()
threading.Thread(target=monitor, daemon=True).start()

torch.set_num_threads(1)
model = nn.Linear(1, 1)

for step in range(1, STEPS + 1):
    x = load_batch(step)
    loss = nn.functional.mse_loss(model(x), 3 * x)
    model.zero_grad()
    loss.backward()
    for weights in model.parameters():
        dist.all_reduce(weights.grad)
        weights.data -= 0.1 * weights.grad
    if rank == 0:
        print(f"step {step}/{STEPS} loss {loss.item():.4f}")
