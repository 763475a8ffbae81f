"""resolve.py IN.json OUT.json: of the [module, name] pairs in IN, write those that cannot be imported to OUT."""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path


def exists(module: str, name: str) -> bool:
    wanted = module
    try:
        if name and not hasattr(importlib.import_module(module), name):
            wanted = f"{module}.{name}"
        importlib.import_module(wanted)
    except ModuleNotFoundError as error:
        return not f"{wanted}.".startswith(f"{error.name}.")
    except BaseException:  # it is there, and objects to being imported like this
        return True
    return True


if __name__ == "__main__":
    del sys.path[0]
    pairs = json.loads(Path(sys.argv[1]).read_text())
    Path(sys.argv[2]).write_text(json.dumps([pair for pair in pairs if not exists(*pair)]))
