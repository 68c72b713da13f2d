"""A small classifier under DistributedDataParallel, for the PyTorch programs."""

import torch
import torch.distributed as dist
from torch import nn


def join():
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    return dist.get_rank()


def batch(features=16):
    return torch.randn(32, features), torch.randint(4, (32,))


class Trainer:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
        self.model = nn.parallel.DistributedDataParallel(self.net)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.05)

    def loss(self, inputs, labels):
        return nn.functional.cross_entropy(self.model(inputs), labels)

    def update(self, loss):
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def step(self, inputs, labels):
        return self.update(self.loss(inputs, labels))
