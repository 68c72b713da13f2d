"""The checkpoint example as it is, with a pause after one of its optimizer's steps."""

import runpy
import sys

import pace
from torch.optim.optimizer import register_optimizer_step_post_hook

register_optimizer_step_post_hook(pace.after_step)
sys.argv[1:] = [str(pace.STORAGE / "checkpoint.pt")]
runpy.run_path("/examples/pytorch-checkpoint/train.py")
