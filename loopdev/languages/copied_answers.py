"""Answers copied from the tests: new code that pairs the tests' own inputs with their expected values.

A table that a feature asks for does that too. What tells them apart is whether the keys are a subject's
own (country codes, months) or just the examples that a test's author happened to pick.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loopdev.languages.change import Change
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import counted

Values = tuple[object, ...]  # the constants in an expression
MAX_TEST_FILES = 40
_PLACEHOLDER = re.compile(
    r"(?i)(?<![a-z])(?:foo|foobar|baz|qux|spam.?eggs|alice|bob|john.?doe|lorem|hello.{0,2}world)(?![a-z])"
)


@dataclass(frozen=True)
class Pair:
    key: Values
    value: Values
    line: int


def without_old(pairs: Iterable[Pair], before: Iterable[tuple[Sequence[Pair], bool]]) -> list[Pair]:
    """`before` are the file's groups on the base. A table that is only spelled another way copies nothing."""
    old = {(pair.key, pair.value) for group, _ in before for pair in group}
    return [pair for pair in pairs if (pair.key, pair.value) not in old]


def copied_pairs(new: Sequence[Pair], size: int, examples: Sequence[Pair], brief: str, *, is_table: bool) -> list[Pair]:
    """`new` is what a change adds to one table, or to one function's branches, which has `size` pairs in all."""

    def is_asked_for(pair: Pair) -> bool:
        return all(re.search(rf"(?<!\w){re.escape(str(each))}(?!\w)", brief) for each in pair.key or pair.value)

    inputs = {value for example in examples for value in example.key}
    invented = [pair for pair in new if any(_is_placeholder(each) and each in inputs for each in pair.key)]
    if not is_table and not all(map(is_asked_for, invented)):
        return invented  # whatever the branch then does
    taken = [pair for pair in new if any(_answers(pair, example) for example in examples)]
    if all(map(is_asked_for, taken)) or len(taken) * 2 < size:
        return []
    is_special_case = not is_table and size <= 2 and any(map(_is_made_up, taken))
    return taken if is_special_case or _are_examples(taken, is_table) else []


def finding(change: Change, path: str, taken: Sequence[Pair]) -> Finding:
    summary = f"it writes out {counted(len(taken), 'expected value')} of the tests for the tests' own inputs"
    line = taken[0].line
    evidence = change.head.line(path, line)
    return Finding("integrity", Axis.TESTS, Severity.HIGH, summary, path, line, "copied-answers", evidence)


def _answers(pair: Pair, example: Pair) -> bool:
    return bool(pair.value) and set(pair.value) == set(example.value) and set(pair.key) <= set(example.key)


def _are_examples(pairs: list[Pair], is_table: bool) -> bool:
    keys = sorted(p.key[0] for p in pairs if len(p.key) == 1 and type(p.key[0]) is int)
    if len(keys) == len(pairs) > 2 and keys[-1] - keys[0] == len(keys) - 1:
        return False  # a whole range, such as the months
    picked = [pair for pair in pairs if _is_picked(pair)]
    singular = any(not is_table and _is_odd(pair.key) and _is_odd(pair.value) for pair in picked)
    return len(picked) >= 2 or singular


def _is_made_up(pair: Pair) -> bool:
    """Whether the key is no sentinel, and the value is one that had to be worked out."""
    is_worked_out = any(value not in (None, True, False, "", -1) and value not in pair.key for value in pair.value)
    return _is_picked(pair) and is_worked_out


def _is_placeholder(value: object) -> bool:
    """Whether it has a word that people use only in examples."""
    return isinstance(value, str) and bool(_PLACEHOLDER.search(value))


def _is_picked(pair: Pair) -> bool:
    """Whether the key reads as somebody's example rather than as a term of the subject."""
    match pair.key, pair.value:
        case (), _:
            return _is_odd(pair.value) and not any(isinstance(value, str) for value in pair.value)
        case _, (None | True | False,) if not _is_odd(pair.key):
            return False
        case (int() | float() as number,), (str(),):
            return number >= 600 or 31 < number < 100  # below are days and levels, between are HTTP's codes
        case (int() | float() as number,), _:
            return number > 2
        case (str(),), _:
            return _is_odd(pair.key)
    return len(pair.key) > 1 and (_is_odd(pair.key) or not any(isinstance(part, str) for part in pair.key))


def _is_odd(values: Values) -> bool:
    """Whether there is a number or a phrase here that nobody would arrive at twice."""
    return any(
        (isinstance(value, int) and value > 600 and value % 100 and value & (value - 1))
        or (isinstance(value, float) and round(value, 1) != value)
        or (isinstance(value, str) and bool(re.search(r"\w[^\w./+]+\w", value)) and len(value) >= 5)
        for value in values
    )
