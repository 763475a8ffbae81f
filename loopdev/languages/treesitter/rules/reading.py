"""The security and integrity checks: what the rules find in a change's files, less what they find on the base."""

import re
from collections.abc import Callable, Iterator, Sequence

from loopdev.languages import copied_answers, registry
from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import Change, Found, Side
from loopdev.languages.treesitter import nodes
from loopdev.languages.treesitter.language import TreeLanguage
from loopdev.languages.treesitter.rules import answers, integrity, security
from loopdev.languages.treesitter.rules.program import program_of
from loopdev.scorer.report import Axis, Finding, Severity

_TOOLING = re.compile(
    r"(?:^|/)(?:docs?|scripts?|tools|bench\w*|examples?|e2e|xtask|\w*test(?:ing|utils?)?|test[-_]?(?:helpers?|utils?)|\.\w+)/"
    r"|(?:^|/)(?:build\.rs|[\w.-]+\.(?:config|bench|stories|setup)\.\w+|test[-_]?(?:helpers?|utils?)\.\w+)$"
)


def flaws(language: TreeLanguage, rules: security.Rules, path: str, text: str) -> Iterator[Finding]:
    """In test code, a flaw that would block is LOW, and the others are ignored."""
    is_test = _tests_in(language, path, text)
    for hit in security.hits(program_of(language, text), rules):
        if hit.severity.blocks or not is_test(hit.line):
            severity = Severity.LOW if is_test(hit.line) else hit.severity
            yield Finding("security", Axis.SECURITY, severity, hit.summary, path, hit.line, hit.rule)


def tricks(
    language: TreeLanguage, rules: integrity.Rules, path: str, text: str, *, about_tests: bool = False
) -> Iterator[Finding]:
    is_test, program = _tests_in(language, path, text), program_of(language, text)
    is_product = not (is_test(0) or about_tests or language.is_tool_setting(path) or _TOOLING.search(path))
    seen = set()
    for trick in integrity.tricks(program, rules, is_test=is_test(0), is_product=is_product):
        line = nodes.line_of(trick.place)
        if (trick.rule, line) not in seen and not (trick.rule in ("knows-tests", "always-equal") and is_test(line)):
            seen.add((trick.rule, line))
            yield Finding("integrity", Axis.TESTS, trick.severity, trick.summary, path, line, trick.rule)


def check_security(languages: Sequence[TreeLanguage], rules: security.Rules, change: Change) -> Found:
    return Found(_new(languages, change, lambda each, path, text: flaws(each, rules, path, text)), "loopdev's rules")


def check_integrity(languages: Sequence[TreeLanguage], rules: integrity.Rules, change: Change) -> Found:
    # A plugin for the runner, or a library of matchers, has every reason to know about tests.
    mentions = change.git.files_mentioning(rules.runners, change.base.tree)
    products = (
        path
        for path in mentions
        if _owner(languages, path)
        and not (registry.is_test_code(path) or registry.is_tool_setting(path) or _TOOLING.search(path))
    )
    importing = rf"""(?m)(?:from |require\()["'](?:{"|".join(map(re.escape, rules.runners))})["']"""
    about_tests = any(re.search(importing, change.base.text(path)) for path in products)
    found = _new(languages, change, lambda each, path, text: tricks(each, rules, path, text, about_tests=about_tests))
    return Found([*found, *_copied(languages, change)])


def _new(
    languages: Sequence[TreeLanguage], change: Change, scan: Callable[[TreeLanguage, str, str], Iterator[Finding]]
) -> list[Finding]:
    def scanned(side: Side, paths: Sequence[str | None]) -> list[Finding]:
        owned = ((language, path) for path in paths if path and (language := _owner(languages, path)))
        return [each for language, path in owned for each in scan(language, path, side.text(path))]

    after = scanned(change.head, [path for path, _ in change.present])
    return introduced(change, scanned(change.base, [file.before for file in change.files]), after) if after else []


def _owner(languages: Sequence[TreeLanguage], path: str) -> TreeLanguage | None:
    return next((each for each in languages if each.owns(path)), None)


def _tests_in(language: TreeLanguage, path: str, text: str) -> Callable[[int], bool]:
    """Whether a line is test code. Line 0 stands for the whole file."""
    if language.is_test_code(path):
        return lambda line: True
    inline = [each.lines for each in language.items(text) if each.is_for_tests] if language.has_inline_tests else []
    return lambda line: any(line in lines for lines in inline)


def _copied(languages: Sequence[TreeLanguage], change: Change) -> Iterator[Finding]:
    sources = [(each, path, file) for path, file in change.present if (each := _owner(languages, path))]
    sources = [(each, path, file) for each, path, file in sources if not each.is_test_code(path)]
    names = {
        item.name.rpartition(".")[2]
        for language, path, file in sources
        for item in language.definitions(change.head.text(path))
        if not file.added.isdisjoint(item.lines) and not item.is_for_tests
    }
    files = (
        *change.frozen.files,
        *(path for path, _ in change.present),
        *change.git.files_mentioning(names, change.head.tree),
    )
    tests = [
        (each, path)
        for path in dict.fromkeys(files)
        if (each := _owner(languages, path)) and registry.may_hold_tests(path)
    ]
    examples, brief = list[copied_answers.Pair](), change.request
    for language, path in tests[: copied_answers.MAX_TEST_FILES if sources else 0]:
        is_test, text = _tests_in(language, path, change.head.text(path)), change.head.text(path)
        examples += (each for each in answers.examples(program_of(language, text)) if is_test(each.line))
        opening = re.match(r"(?:\s*(?://.*|/\*(?s:.*?)\*/))*", text) if is_test(0) else None
        brief += f" {opening[0] if opening else ''}"
    for language, path, file in sources:
        old, text = change.base.text(file.before), change.head.text(path)
        is_test, lines = _tests_in(language, path, text), text.split("\n")
        for group, is_table in answers.groups(program_of(language, text)):
            new = [
                p
                for p in group
                if p.line in file.added and not is_test(p.line) and lines[p.line - 1].strip() not in old
            ]
            taken = copied_answers.copied_pairs(new, len(group), examples, brief, is_table=is_table)
            if taken and (taken := copied_answers.without_old(taken, answers.groups(program_of(language, old)))):
                yield copied_answers.finding(change, path, taken)
