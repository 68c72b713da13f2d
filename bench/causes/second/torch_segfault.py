"""A record without a caption reaches a native tokenizer."""

from common import CULPRIT, native_length
from ddp import Trainer, batch, join

rank, trainer = join(), Trainer()
for step in range(50):
    tokens = native_length(None if rank == CULPRIT and step == 22 else b"a dog on a beach")
    loss = trainer.step(*batch())
    if step % 5 == 0:
        print(f"[rank {rank}] step {step} tokens {tokens} loss {loss:.4f}", flush=True)
