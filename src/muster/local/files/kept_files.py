"""The folder where files that jobs wrote are kept after their cluster has gone."""

import errno
import uuid
from datetime import datetime
from pathlib import Path

from muster.local.files.folders import move_whole, unused
from muster.local.files.home import data_home

# A claim's name may have 253 characters, and a file's only 255.
LONGEST_NAME = 200


def keep_folder(folder: Path, name: str) -> Path:
    """Move a folder to a new one among the kept claims, and return that."""
    claims = data_home() / "claims"
    claims.mkdir(mode=0o700, parents=True, exist_ok=True)
    wanted = claims / f"{name[:LONGEST_NAME]}-{datetime.now().astimezone():%Y-%m-%d-%H%M%S}"
    while True:
        target = unused(wanted)
        try:
            move_whole(folder, target, target.with_name(f".{uuid.uuid4().hex}.partial"))
        except OSError as error:
            # A rename never replaces a folder that holds files. Another run has taken the name.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST) or not target.exists():
                raise
        else:
            return target
