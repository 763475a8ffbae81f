"""The languages. A new one is a folder beside `python`, and a line here."""

from loopdev.languages.interface import Language
from loopdev.languages.python.language import Python

# The first that has a toolchain for a project serves it, and Python has one for any.
LANGUAGES: list[Language] = [
    Python(),
]
GENERIC = Language()


def language_of(path: str) -> Language:
    return next((language for language in LANGUAGES if language.owns(path)), GENERIC)


def has_outline(path: str) -> bool:
    return language_of(path).has_outlines


def is_test_module(path: str) -> bool:
    return language_of(path).is_test_module(path)


def is_test_code(path: str) -> bool:
    """A module of tests, or anything that lives with the tests."""
    return any(language.is_test_code(path) for language in LANGUAGES)


def is_tool_setting(path: str) -> bool:
    return any(language.is_tool_setting(path) for language in LANGUAGES)
