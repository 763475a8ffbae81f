"""Programs that loopdev gets from conda-forge where the machine lacks them. It needs no root."""

import asyncio
import logging
import shutil
import sys
from pathlib import Path

import platformdirs

from loopdev.errors import BadInput

log = logging.getLogger(__name__)


def find(program: str, package: str) -> str | None:
    """The machine's own, or else the one that `install` got."""
    return shutil.which(program) or shutil.which(program, path=_prefix(package) / "bin")


def install(package: str, versions: str = "") -> None:
    import rattler

    async def download() -> None:
        wanted, machine = f"{package} {versions}".strip(), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [wanted], virtual_packages=machine)
        megabytes = sum(record.size or 0 for record in records) / 1e6
        log.warning("Downloading %s (%.0f MB) from conda-forge into %s.", package, megabytes, _prefix(package))
        await rattler.install(records, _prefix(package), show_progress=sys.stderr.isatty())

    try:
        asyncio.run(download())
    except Exception as error:  # rattler's errors share no base class
        raise BadInput(f"cannot get {package} from conda-forge: {error}.") from None


def _prefix(package: str) -> Path:
    return platformdirs.user_data_path("loopdev") / package / "program"
