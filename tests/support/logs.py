"""What failing programs print, for stories that have no real program."""


def raised(error, rank=None):
    """Return the traceback of an exception that nothing has caught."""
    lines = [
        "Traceback (most recent call last):",
        '  File "/code/train.py", line 12, in <module>',
        "    train()",
        error,
    ]
    return "".join(f"{'' if rank is None else f'[rank{rank}]: '}{line}\n" for line in lines)


BAD_SAMPLE = "ValueError: bad sample 1234 in shard 7"
LOST_PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.7]:31"
