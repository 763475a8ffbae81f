"""What prose is scored by: dimensions with weights, each from 1 to 5."""

import math
import re
from dataclasses import dataclass
from typing import Any

from loopdev.errors import BadInput, unknown

FORMAT = 1
LOWEST, HIGHEST = 1, 5
MAX_DIMENSIONS = 20
MAX_WEIGHT = 1000
_BANDS = ((4.5, "exceptional"), (4.0, "strong"), (3.5, "good"), (3.0, "fair"), (2.0, "weak"), (0, "poor"))
_KEYS = ("name", "weight", "description", "when")


@dataclass(frozen=True)
class Dimension:
    """One with no `when` applies to every text."""

    name: str
    weight: float
    description: str = ""
    when: str = ""


Rubric = tuple[Dimension, ...]


def rubric_of(data: object) -> Rubric:
    """From a table or a list of `dimensions`, or from names with their weights alone."""
    if isinstance(data, dict):
        if str(data.get("format", FORMAT)) != str(FORMAT):
            raise BadInput(f"it has format {data['format']!r}, and this loopdev reads {FORMAT}. Upgrade loopdev")
        flat = {key: value for key, value in data.items() if key not in ("format", "name", "description")}
        data = data.get("dimensions", data.get("weights", flat))
    if isinstance(data, dict):
        data = [{"name": name, **(own if isinstance(own, dict) else {"weight": own})} for name, own in data.items()]
    if not isinstance(data, list) or not 0 < len(data) <= MAX_DIMENSIONS:
        raise BadInput(f"it needs 1 to {MAX_DIMENSIONS} dimensions, each with a weight")
    rubric = tuple(_dimension(each if isinstance(each, dict) else {"name": each}) for each in data)
    names = [each.name for each in rubric]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"the dimension {twice[0]} appears twice")
    return rubric


def spelled(name: object) -> str:
    return re.sub(r"[\W_]+", "_", str(name).lower()).strip("_")


def on_scale(target: float) -> float:
    """A target from 1 to 5 as it is, and a percentage as that share of 5."""
    value = target if target <= HIGHEST else round(target * HIGHEST / 100, 2)
    if value < LOWEST:
        raise BadInput(f"--score cannot be {target:g} for prose. Give 1 to 5, or a percentage from 20 to 100.")
    return value


def band(overall: float) -> str:
    return next(name for start, name in _BANDS if overall >= start)


def _dimension(given: dict[Any, Any]) -> Dimension:
    if not isinstance(given.get("name"), str | int) or not (name := spelled(given["name"])):
        raise BadInput("a dimension has no name")
    if extra := [key for key in given if key not in _KEYS]:
        raise BadInput(f"{name}: {unknown('key', str(extra[0]), _KEYS)}".rstrip("."))
    if not all(isinstance(given.get(key) or "", str) for key in ("description", "when")):
        raise BadInput(f"{name}: `description` and `when` must be text")
    try:
        weight = float(str(given["weight"]).removesuffix("%") if isinstance(given["weight"], str) else given["weight"])
    except (KeyError, TypeError, ValueError, OverflowError):
        weight = math.nan
    if not 0 < weight <= MAX_WEIGHT:
        raise BadInput(f"the dimension {name} has no weight. Give each a number above 0, up to {MAX_WEIGHT}")
    return Dimension(name, weight, given.get("description") or "", given.get("when") or "")
