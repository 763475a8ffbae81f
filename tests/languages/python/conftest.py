import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture
def linters():
    """An interpreter whose environment has flake8, isort and pylint."""
    found = shutil.which("pylint", path=Path(sys.prefix, "tools/python/bin")) or shutil.which("pylint")
    if not found:
        pytest.skip("pylint is not installed. Type: scripts/install-tools")
    return str(Path(found).with_name("python"))
