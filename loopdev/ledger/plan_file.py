"""Reading a PLAN.md back, after a person has edited it."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from loopdev.errors import BadInput, unknown
from loopdev.ledger.documents import Design, Plan, Record
from loopdev.ledger.views import as_written

_SECTIONS = ("request", "approach", "criteria", "units", "tests", "dependencies")
_FACT = re.compile(
    r"[-*+] +(?:(?P<key>Signature|After|Uses|Removes|Run|(?i:Move to)): *(?P<value>.*)|(?i:Delete)\.?[ \t]*(?=\n|$))\n*"
)
_Line = tuple[int, str]


class GivenPlan(Record):
    """`lines` are where each unit starts in `file`."""

    file: str
    request: str
    design: Design
    plan: Plan
    lines: tuple[int, ...]


def is_ours(text: str) -> bool:
    """Any other is a plan in its author's own words."""
    return "<!-- loopdev plan" in text or all(
        re.search(rf"(?im)^## +{name} *$", text) for name in ("criteria", "units")
    )


def parse(text: str, file: str) -> GivenPlan:
    """Raises BadInput, with the line."""
    if (version := re.search(r"<!-- loopdev plan, format (\d+)", text)) and version[1] != "1":
        raise BadInput(f"{file} is a plan of format {version[1]}, and this loopdev reads format 1. Upgrade loopdev.")
    text = re.sub(r"(?ms)^<!--(?:(?!<!--).)*?-->", lambda comment: "\n" * comment[0].count("\n"), text).replace(
        "\xa0", " "
    )
    (_, _, top), *found = _parts(list(enumerate(text.split("\n"), 1)), "## ")
    sections: dict[str, list[_Line]] = {name: [] for name in _SECTIONS}
    for number, name, lines in found:
        if name.lower() not in sections:
            raise BadInput(f"{file}:{number}: {unknown('section', name, map(str.title, _SECTIONS))}")
        sections[name.lower()] += lines
    title, _, more = _text(top).partition("\n")
    title = title.lstrip("# ").removeprefix("Plan:").strip()
    (_, _, stray), *units = _parts(sections["units"], "### ")
    if number := next((number for number, line in stray if line.strip()), 0):
        raise BadInput(f"{file}:{number}: a unit starts with a heading such as: ### src/cart.py::total")
    criterion = r"(?P<id>.+?) \((?P<kind>new|preserved|untestable)\): (?P<text>.+)"
    criteria = _items(sections["criteria"], criterion, file, "- C1 (new): what must hold")
    ruling = r"File: (?P<file>.+)|(?P<verb>Change|Remove|Regenerate) (?P<id>.+?): (?P<reason>.+)"
    tests = _items(sections["tests"], ruling, file, "- File: tests/test_cart.py, or: - Change path::test_name: why")
    plan = {
        "units": [_unit(label, lines, f"{file}:{number}") for number, label, lines in units],
        "test_file": next((each["file"].strip("`") for each in tests if each["file"]), ""),
        "test_changes": [
            {**each, "remove": each["verb"].lower() == "remove", "snapshot": each["verb"].lower() == "regenerate"}
            for each in tests
            if each["verb"]
        ],
        "dependencies": [each["name"] for each in _items(sections["dependencies"], "(?P<name>.+)", file, "- name>=1")],
    }
    request = _text(sections["request"]) or title
    design = {
        "title": title or request,
        "approach": f"{more}\n{_text(sections['approach'])}".strip(),
        "criteria": criteria,
    }
    try:
        starts = [number for number, _, _ in units]
        return GivenPlan.model_validate(
            {"file": file, "request": request, "design": design, "plan": plan, "lines": starts}
        )
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise BadInput(f"{file}: {error['loc'][-1]}: {error['msg'].replace('Tuple', 'it').lower()}.") from None


def _parts(lines: list[_Line], mark: str) -> Iterator[tuple[int, str, list[_Line]]]:
    """What comes before the first such heading, and then each heading with its lines."""
    starts = [index for index, (_, line) in enumerate(lines) if line.startswith(mark)]
    yield 0, "", lines[: starts[0] if starts else None]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        yield lines[start][0], as_written(lines[start][1].removeprefix(mark)), lines[start + 1 : end]


def _text(lines: list[_Line]) -> str:
    return as_written("\n".join(line for _, line in lines))


def _items(lines: list[_Line], pattern: str, file: str, example: str) -> list[dict[str, str]]:
    """An item may be wrapped."""
    items: list[_Line] = []
    for number, line in lines:
        if items and line.startswith((" ", "\t")) and not re.match(r"\s*[-*+] ", line):
            items[-1] = items[-1][0], f"{items[-1][1]} {line.strip()}"
        elif line.strip():
            items.append((number, line.strip()))
    found = []
    for number, item in items:
        if not (match := re.fullmatch(rf"(?i)[-*+] +(?:{pattern})", as_written(item))):
            raise BadInput(f"{file}:{number}: this line should look like: {example}")
        found.append(match.groupdict(""))
    return found


def _unit(label: str, lines: list[_Line], place: str) -> dict[str, Any]:
    facts, text = dict[str, str](), _text(lines)
    while fact := _FACT.match(text):
        facts[(fact["key"] or "Delete").capitalize()], text = (fact["value"] or "").strip(), text[fact.end() :]
    delete, move_to = "Delete" in facts, facts.get("Move to", "").strip("`")
    if "Move to" in facts and not move_to:
        raise BadInput(f"{place}: a move needs the file's new path, as in: - Move to: src/basket.py")
    if delete or move_to:
        text = text or ("Delete the file." if delete else f"Move the file to {move_to}.")
    if command := facts.get("Run", "").strip("`"):
        text = text or "Generate the file."
    if not (text.strip() and label):
        raise BadInput(f"{place}: a unit needs a file in its heading, and words that say what to write.")
    file, _, definition = label.strip("`").partition("::")
    uses, remove = (
        [name.strip() for name in facts.get(key, "").split(",") if name.strip()] for key in ("Uses", "Removes")
    )
    more = {
        "run": command,
        "signature": facts.get("Signature", ""),
        "after": facts.get("After", ""),
        "uses": uses,
        "remove": remove,
    }
    return {"file": file, "definition": definition, "behaviour": text, "delete": delete, "move_to": move_to, **more}
