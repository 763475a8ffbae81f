"""A plugin that is named on pytest's command line, which is how a worker of xdist comes to load it."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from . import marks
from .pytest_run import Selector
from .report import Report

_ORDER = Path(os.environ["LOOPDEV_ORDER"])  # read now, since a conftest may clear the environment
marks.mark_what_pytest_loads()  # before the installed plugins are


class Worker(Selector):
    def pytest_sessionfinish(self) -> None:
        self.report.write_hits()


def pytest_configure(config: Any) -> None:
    if hasattr(config, "workerinput"):
        order = json.loads(_ORDER.read_text())
        config.pluginmanager.register(Worker(Report(order), order))
