"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write(path: Path, data: bytes) -> None:
    """Its folder is made if need be, and a file that is replaced keeps its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
