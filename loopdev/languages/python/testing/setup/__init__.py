"""How a project runs its tests. It is read from the base's files, and none of them is executed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopdev.languages import ci_commands
from loopdev.languages.ci_commands import Command
from loopdev.languages.python.environment import sessions
from loopdev.languages.python.environment.discovery import Environment
from loopdev.languages.python.testing.setup import base_files, django, doctests, pytest_commands
from loopdev.languages.python.testing.setup.base_files import Base
from loopdev.languages.python.testing.setup.django import Django
from loopdev.languages.python.testing.setup.doctests import Doctests
from loopdev.workspace.git import Git

# The sandbox and the probe decide these, and a run's results must not depend on a report of coverage.
_NOT_SET = re.compile(r"PATH|HOME|TMPDIR|PYTHON(?:PATH|HOME|DONTWRITEBYTECODE|PYCACHEPREFIX)|(?:LOOPDEV|COV)\w*")


@dataclass(frozen=True)
class TestSetup:
    """By default, pytest with the project's own settings. `django` is known for a project that uses pytest too."""

    django: Django | None = None
    uses_djangos_runner: bool = False
    pytest_options: tuple[str, ...] = ()
    pytest_paths: tuple[str, ...] = ()
    doctests: Doctests = field(default_factory=Doctests)
    variables: tuple[tuple[str, str], ...] = ()
    import_folders: tuple[str, ...] = ()

    @property
    def django_settings(self) -> list[str]:
        """As they are typed before a command."""
        return [f"{name}={value}" for name, value in self.variables if name.startswith("DJANGO_")]


def of(repository: Git, tree: str, files: Collection[str], folder: str, environment: Environment) -> TestSetup:
    base, session = Base(repository, tree, files, folder), sessions.of(Path(environment.python))
    is_unusual = session or pytest_commands.without_tests(base) or django.may_be_used(base, environment)
    if not (is_unusual or base.matching("doctest", base.settings)):
        return TestSetup(doctests=doctests.of_an_untested_project(base))
    with base_files.exported(base) as root:
        own = [each for each in (sessions.commands(root, folder, session) if session else ()) if _runs_tests(each)]
        usual = (*own, *ci_commands.commands(root), *sessions.usual_commands(root, folder))
        commands = [each for each in usual if each.folder.startswith(folder) or folder.startswith(each.folder)]
        started, settings = django.find(base, root, commands) if django.may_be_used(base, environment) else (None, {})
        is_djangos = started is not None and not django.uses_pytest(base, root, commands, environment)
        if started and not is_djangos:
            started, settings = django.under_pytest(base, root, started, settings)
        found, ignored = doctests.of(base, root, commands), pytest_commands.ignoring(base, root, commands)
    first = next((each for each in own if pytest_commands.is_pytest(each)), None)
    options, places = pytest_commands.arguments(base, first) if first and not is_djangos else ((), ())
    variables = {**(own[0].variables if own else {}), **settings}
    return TestSetup(
        django=started,
        uses_djangos_runner=is_djangos,
        pytest_options=(*options, *ignored),
        pytest_paths=places,
        doctests=found,
        variables=tuple((name, value) for name, value in variables.items() if _can_be_set(name, value)),
        import_folders=_import_folders(base, [*own[:1], *filter(django.started_by, commands)]),
    )


def _runs_tests(command: Command) -> bool:
    return bool(pytest_commands.is_pytest(command) or django.started_by(command) or "unittest" in command.words)


def _can_be_set(name: str, value: str) -> bool:
    return name.isidentifier() and not _NOT_SET.fullmatch(name) and base_files.is_known(value)


def _import_folders(base: Base, commands: Sequence[Command]) -> tuple[str, ...]:
    """Those of the repository on the first command's PYTHONPATH."""
    named = (each.path(name) for each in commands[:1] for name in each.variables.get("PYTHONPATH", "").split(":"))
    return tuple(dict.fromkeys(name for name in named if name != "." and base.has(name)))
