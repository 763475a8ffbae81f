"""The hooks of .pre-commit-config.yaml."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from loopdev.languages.ci_commands import files, shell
from loopdev.languages.ci_commands.command import Command, Hook

CONFIG = ".pre-commit-config.yaml"

# What a hook's own repository says it runs, where that is not its id.
_ENTRIES = {
    "ruff": "ruff check --force-exclude",
    "ruff-check": "ruff check --force-exclude",
    "ruff-format": "ruff format --force-exclude",
    "black-jupyter": "black",
    "isort": "isort --filter-files",
    "prettier": "prettier --write --ignore-unknown",
    "biome-check": "biome check --write",
    "biome-ci": "biome ci",
    "biome-format": "biome format --write",
    "biome-lint": "biome lint --write",
    "go-fmt": "gofmt -l -w",
    "go-imports": "goimports -l -w",
    "go-vet": "go vet",
    "golangci-lint": "golangci-lint run",
    "golangci-lint-full": "golangci-lint run",
    "fmt": "cargo fmt",
    "cargo-check": "cargo check",
    "clippy": "cargo clippy",
}
_DEFAULT_ARGS = {"mypy": ["--ignore-missing-imports", "--scripts-are-modules"], "clippy": ["--", "-D", "warnings"]}
# A commit and its version, as `pre-commit autoupdate --freeze` writes them.
_FROZEN = re.compile(r"""\b([0-9a-f]{40})["']?[ \t]+# *frozen: *(\S+)""")
_BEFORE_A_PUSH = ("commit", "pre-commit", "push", "pre-push")


def hooks(root: Path, config: str = CONFIG, stages: Collection[str] = _BEFORE_A_PUSH) -> Iterator[Command]:
    document, frozen = files.document(root, config), dict(_FROZEN.findall(files.text(root, config)))
    for repository in map(files.mapping, files.items(document.get("repos"))):
        revision = files.string(repository.get("rev"))
        version = re.fullmatch(r"v?(\d+(?:\.\w+)+)", frozen.get(revision, revision))
        for hook in map(files.mapping, files.items(repository.get("hooks"))):
            name, when = files.string(hook.get("id")), files.strings(hook.get("stages", document.get("default_stages")))
            only, exclude = (
                tuple(filter(None, (files.string(each.get(key)) for each in (document, hook))))
                for key in ("files", "exclude")
            )
            if (when and not {*when} & {*stages}) or not all(map(_is_pattern, (*only, *exclude))):
                continue
            if hook.get("language") in ("pygrep", "fail"):  # their entry is no command
                continue
            words = shell.split(files.string(hook.get("entry")) or _ENTRIES.get(name, name))
            words += files.strings(hook.get("args", None if "entry" in hook else _DEFAULT_ARGS.get(name)))
            is_bare = bool(revision) and not (hook.get("additional_dependencies") or hook.get("language"))
            given = Hook(name, only, exclude, files.is_true(hook.get("pass_filenames", "true")), is_bare)
            yield Command(tuple(words), source=config, version=version[1] if version else "", hook=given)


def run_by(root: Path, command: Command) -> Iterator[Command]:
    """Those that `pre-commit run` would run."""
    line = " ".join(command.words)
    stage, config = (re.search(rf" (?:{option})[ =](\S+)", line) for option in ("--hook-stage", "-c|--config"))
    stages = (stage[1], stage[1].removeprefix("pre-")) if stage else _BEFORE_A_PUSH[:2]
    found = [(each.hook.id, each) for each in hooks(root, config[1] if config else CONFIG, stages) if each.hook]
    names = {name for name, _ in found}
    wanted = (names & {*command.words[2:]} or names) - {*command.variables.get("SKIP", "").split(",")}
    return (replace(each, source=command.source) for name, each in found if name in wanted)


def _is_pattern(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)
    except (re.error, RecursionError, OverflowError):
        return False
    return True
