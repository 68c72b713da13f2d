"""A data-loader worker is killed while it decodes a huge sample."""

import torch
from common import CULPRIT, run_out_of_memory
from ddp import Trainer, join
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm


class Images(Dataset):
    def __init__(self, huge):
        self.huge = huge

    def __len__(self):
        return 640

    def __getitem__(self, index):
        if index == self.huge:
            run_out_of_memory()
        return torch.randn(16), index % 4


if __name__ == "__main__":
    rank, trainer = join(), Trainer()
    images = Images(huge=400 if rank == CULPRIT else None)
    for inputs, labels in tqdm(DataLoader(images, 16, num_workers=1), disable=rank != 0):
        trainer.step(inputs, labels)
