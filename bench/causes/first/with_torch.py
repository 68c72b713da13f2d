"""Sum a tensor over all ranks at each step."""

import time

import faults
import torch
import torch.distributed as dist


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, index):
        if index == faults.FAILING_STEP and rank == faults.CULPRIT:
            if faults.FAULT == "loader_raises":
                raise OSError(f"image {index} is truncated")
            if faults.FAULT == "loader_is_killed":
                time.sleep(0.5)  # Or the error is that a batch cannot be fetched from this worker.
                faults.is_killed()
        return torch.ones(2)


dist.init_process_group("gloo")
rank = dist.get_rank()
workers = int(faults.FAULT.startswith("loader"))
try:
    for step, batch in enumerate(torch.utils.data.DataLoader(Rows(), num_workers=workers)):
        faults.at_step(step, rank)
        dist.all_reduce(batch)
finally:
    if faults.FAULT == "lingers":
        dist.destroy_process_group()
