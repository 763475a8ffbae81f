"""Whether there is still somewhere to keep what a request would buy."""

import os
import shutil
import tempfile
from pathlib import Path

from loopdev.errors import NotVerified

LEAST = 8_000_000  # bytes: more than the largest reply takes in the ledger


def check(run_folder: Path, *others: Path) -> None:
    """A full disk would also fail the tests, and repairs would be bought for that."""
    for folder in (run_folder, *others, Path(tempfile.gettempdir())):
        if folder.exists() and shutil.disk_usage(folder).free < LEAST:
            raise NotVerified(f"the disk of {folder} is full. Make room, then resume")
    if run_folder.exists() and not os.access(run_folder, os.W_OK):
        raise NotVerified(f"{run_folder} is read-only. Make it writable, then resume")
