"""Finding loop files, and reading one so that a fault names its line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from loopdev import text_files
from loopdev.errors import BadInput, unknown
from loopdev.jobs.workflow.definition import Budget, Defaults, Definition, Step

FOLDER = Path(".loopflow", "loops")
MAX_BYTES = 200_000
MAX_DEPTH = 10
MAX_VALUES = 10_000  # with every alias written out

Place = tuple[str | int, ...]
_OWNERS: dict[object, type[BaseModel]] = {"budget": Budget, "defaults": Defaults, "steps": Step}


class _Fault(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = line, problem


def listed(home: Path) -> dict[str, Path]:
    """By name. Of two with one name, it is the .yaml."""
    found = (path for suffix in ("yml", "yaml") for path in (home / FOLDER).glob(f"[!.]*.{suffix}"))
    return dict(sorted({path.stem: path for path in found}.items()))


def find(home: Path, name: str) -> Path:
    """By its name, or its path."""
    known = listed(home)
    if found := known.get(name.removesuffix(".yaml").removesuffix(".yml")):
        return found
    if name.endswith((".yaml", ".yml")):
        return Path(name)
    if not known:
        raise BadInput(f"there is no loop in {home / FOLDER}. For three to start from, type: loopdev init --loops")
    raise BadInput(f"{unknown('loop', name, known)} To see them, type: loopdev loop list")


def load(path: Path) -> Definition:
    """Raises BadInput, with a line for each fault."""
    text, lines = text_files.structured(text_files.read_bytes(path, MAX_BYTES)), dict[Place, int]()
    try:
        loop = Definition.model_validate(_values(_composed(text), (), lines))
        faults = list(_clashes(loop, path, lines))
    except _Fault as fault:
        faults = [fault]
    except ValidationError as invalid:
        faults = list(_explained(invalid, lines))
    if faults:
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        raise BadInput("\n".join(f"{shown}:{each.line}: {each.problem}" for each in faults[:10]))
    return loop


def _composed(text: str) -> yaml.Node:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):  # it does not recurse, and composing does
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _Fault(
                    event.start_mark.line + 1 if event.start_mark else 1, f"it is nested more than {MAX_DEPTH} deep."
                )
        node = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark, within = error.problem_mark, error.context_mark
        begun = f" ({error.context}, from line {within.line + 1})" if error.context and within else ""
        raise _Fault(mark.line + 1 if mark else 1, f"this is not YAML: {error.problem}{begun}.") from None
    except yaml.reader.ReaderError as error:
        raise _Fault(text.count("\n", 0, error.position) + 1, "it holds a character that is not text.") from None
    if not isinstance(node, yaml.MappingNode):
        raise _Fault(1, "a loop needs the keys `name` and `steps`. For examples, type: loopdev init --loops")
    return node


def _values(node: yaml.Node, place: Place, lines: dict[Place, int]) -> Any:
    """Every scalar stays text until its key says what it is, so that a step can be called `no` or `1`."""
    line = lines.setdefault(place, node.start_mark.line + 1)
    if len(place) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise _Fault(line, f"its aliases make it more than {MAX_DEPTH} deep, or more than {MAX_VALUES:,} values.")
    if isinstance(node, yaml.ScalarNode):
        if "\ufffd" in node.value:
            raise _Fault(line, "it holds a character that is not in UTF-8. Save the file as UTF-8.")
        return (
            None
            if node.tag.endswith(":null")
            else node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(node, yaml.SequenceNode):
        return [_values(item, (*place, index), lines) for index, item in enumerate(node.value)]
    values, merged = {}, {}
    for key, value in node.value:
        name, line = str(key.value) if isinstance(key, yaml.ScalarNode) else "?", key.start_mark.line + 1
        if name in values:
            raise _Fault(line, f"the key {name!r} is given twice.")
        lines[*place, name] = line
        values[name] = _values(value, (*place, name), lines)
    if isinstance(values.get("<<"), dict):
        merged = values.pop("<<")
    known = _owner((*place, "")).model_fields
    return {key: value for key, value in {**merged, **values}.items() if value is not None or key not in known}


def _owner(place: Place) -> type[BaseModel]:
    return _OWNERS.get(place[0], Definition) if len(place) > 1 else Definition


def _explained(invalid: ValidationError, lines: dict[Place, int]) -> Iterator[_Fault]:
    """An unknown key first, since a missing one is often the same fault."""
    for error in sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden"):
        place, message = error["loc"], error["msg"].removeprefix("Value error, ").removesuffix(".")
        line = next(lines[place[:depth]] for depth in range(len(place), -1, -1) if place[:depth] in lines)
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        match error["type"]:
            case "extra_forbidden":
                yield _Fault(line, unknown("key", key, _owner(place).model_fields))
            case "missing":
                yield _Fault(line, f"`{key}` is missing.")
            case "too_short" if error["input"]:
                pass  # its items had faults of their own
            case "model_type" | "tuple_type":
                yield _Fault(line, f"`{key}` needs {'keys' if error['type'] == 'model_type' else 'a list'} here.")
            case "literal_error" if key == "format":
                yield _Fault(line, "this loopdev reads loops of format 1. Upgrade loopdev.")
            case "value_error" if isinstance(error["input"], dict):
                yield _Fault(line, f"{message}.")
            case _:
                given = repr(error["input"]) if len(str(error["input"])) < 60 else "that"
                stop = "" if message.endswith("?") else "."
                yield _Fault(line, f"`{key}` cannot be {given}: {message[0].lower()}{message[1:]}{stop}")


def _clashes(loop: Definition, path: Path, lines: dict[Place, int]) -> Iterator[_Fault]:
    if loop.name != path.stem:
        yield _Fault(lines.get(("name",), 1), f"the name {loop.name!r} is not that of its file, {path.stem!r}.")
    first: dict[str, int] = {}
    for index, step in enumerate(loop.all_steps):
        line = lines.get(("steps", index, "id")) or lines.get(("steps", index)) or lines.get(("check",), 1)
        if step.id in first:
            yield _Fault(line, f"the id {step.id!r} is already that of the step on line {first[step.id]}.")
        first.setdefault(step.id, line)
