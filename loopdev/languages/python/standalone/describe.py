"""Run by the project's own interpreter, to print where it lives and what it has installed. Works on Python 3.8."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
    mapped = [str(Path(path).parent) for finder in finders for path in getattr(finder, "MAPPING", {}).values()]
    records = [record.stem.partition("-") for entry in sys.path for record in sorted(Path(entry).glob("*.dist-info"))]
    description = {
        "prefixes": [sys.prefix, sys.base_prefix, str(Path(sys.executable).resolve().parent.parent)],
        "path": sys.path + mapped,
        "packages": {name: version for name, _, version in reversed(records)},
        "version": list(sys.version_info[:3]),
        "has_pytest": find_spec("pytest") is not None,
    }
    print(json.dumps(description))
