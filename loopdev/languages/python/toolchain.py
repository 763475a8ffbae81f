"""The toolchain of a Python project: its environment, pytest, ruff, mypy and pip."""

import os
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import loopdev
from loopdev.languages.change import Change, Reviewer
from loopdev.languages.interface import Mentioned, Toolchain
from loopdev.languages.project import Project
from loopdev.languages.python import files
from loopdev.languages.python.checks import (
    dependencies,
    formatting,
    imports,
    integrity,
    lint,
    security,
    tool_settings,
    tools,
    typecheck,
)
from loopdev.languages.python.checks.autofix import Autofix
from loopdev.languages.python.environment import additions, discovery, install, layout, managers, sessions
from loopdev.languages.python.environment.interpreter import Interpreter
from loopdev.languages.python.testing import coverage, edited_tests, missing_modules, new_tests, pytest_runner
from loopdev.languages.python.testing import setup as test_setup
from loopdev.languages.python.testing.django import migrations
from loopdev.languages.python.testing.django import new_tests as django_tests
from loopdev.languages.python.testing.django import runner as django_runner
from loopdev.languages.test_runs import Selection, TestRun
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source

QUICK_CHECKS: Mapping[str, Reviewer] = {
    "lint": partial(lint.check, quick=True),
    "security": security.check,
    "imports": imports.check,
    "integrity": integrity.check,
}
SLOW_CHECKS: Mapping[str, Reviewer] = {
    "lint": lint.check,
    "types": typecheck.check,
    "format": formatting.check,
    "dependencies": dependencies.check,
}


@dataclass(frozen=True)
class PythonToolchain(Interpreter, Toolchain):
    missing_modules = staticmethod(missing_modules.on_the_base)
    missing_name = staticmethod(new_tests.missing_name)
    is_own_mistake = staticmethod(new_tests.is_own_mistake)
    lacks_a_name = staticmethod(edited_tests.lacks_a_name)
    can_change_results = staticmethod(edited_tests.can_change_results)
    affects_other_tests = staticmethod(edited_tests.reaches_out)

    changed_statements = staticmethod(coverage.watched)
    changed_code = staticmethod(coverage.every_place)
    changed_models = staticmethod(coverage.changed_models)

    adds_dependencies = True
    adding = staticmethod(additions.adding)
    installed = staticmethod(install.layered)

    @classmethod
    def find(cls, repository: Git, settings: Settings, base: str, here: Path) -> "PythonToolchain":
        checkout, tracked = repository.root, repository.files(base)
        folder = layout.project_folder(checkout, tracked, here, settings.project)
        found, notices = discovery.find(repository, checkout / folder, settings.python)
        inside = (path for path in found.path if path.is_relative_to(checkout))
        editable = (path.relative_to(checkout) for path in inside if not any(map(path.is_relative_to, found.prefixes)))
        if found.origin == discovery.OWN and not settings.test_command:
            build = sessions.build_command(checkout / folder)
            advice = f" To build its own, type{f' in {folder}' if folder else ''}: {build}" if build else ""
            notices.append(f"The project has no environment, so its tests run in loopdev's own.{advice}")
        own = (file for source, some in found.local.items() if source.is_relative_to(checkout) for file in some)
        return cls(
            checkout=checkout,
            folder=folder,
            environment=found,
            python=found.python,
            packages=found.packages,
            editable=tuple(map(str, editable)),
            installed_copies=layout.installed_copies(own, tracked),
            setup=test_setup.of(repository, base, tracked, folder, found),
            notices=tuple(notices),
        )

    def owns(self, path: str) -> bool:
        return files.is_python(path)

    @property
    def description(self) -> str:
        found = self.environment
        place = Path(found.python).parent.parent
        shown = place.relative_to(self.checkout) if place.is_relative_to(self.checkout) else place
        parts = [f"Python {found.version} of {shown} ({found.origin})"]
        parts += [f"from {self.folder}"] if self.folder else []
        if self.setup.uses_djangos_runner:
            parts.append(f"with Django's runner: {self.test_command([])}")
        elif found.lent:
            parts.append("with loopdev's pytest")
        return ", ".join(parts)

    @property
    def install_command(self) -> str:
        theirs = None if self.environment.origin == discovery.OWN else self.environment.python
        command = managers.install_command(self.checkout / self.folder, theirs)
        return f"(cd '{self.folder}' && {command})" if self.folder else command

    @property
    def readable(self) -> Sequence[Path]:
        found, editable = self.environment, [self.checkout / folder for folder in self.editable]
        ours = (Path(sys.prefix), Path(sys.base_prefix), Path(loopdev.__file__).parent, *map(Path, found.lent.values()))
        return [path for path in (*found.prefixes, *found.path, *ours) if path not in editable]

    @property
    def installed_in_place(self) -> Sequence[str]:
        return self.editable

    @property
    def stored_settings(self) -> Mapping[str, str]:
        return {"python": self.environment.python}

    def variables(self, copy: Path, *, importable: bool) -> Mapping[str, str]:
        first = dict.fromkeys((str(Path(self.python).parent), str(self.programs)))
        variables = {"PATH": os.pathsep.join((*first, os.environ.get("PATH", os.defpath)))}
        return {**variables, "PYTHONPATH": os.pathsep.join(map(str, self.roots(copy)))} if importable else variables

    def faults(self) -> Iterator[tuple[bool, str, str]]:
        home = self.checkout / self.folder
        if self.environment.origin == discovery.OWN:
            yield False, "it has no environment, so loopdev's own is used", self.install_command
        if (manager := managers.manager_of(home)) and not shutil.which(manager.name):
            detail = f"{manager.name} is not installed, so a run cannot add a dependency"
            yield False, detail, f"pipx install {manager.name}"
        yield from (in_ci := tools.faults(self.checkout, self.folder, self.programs))
        pyright = shutil.which("pyright", path=self.programs) or shutil.which("pyright")
        wanted = tool_settings.pyright(home) and not tool_settings.mypy_settings(home)
        if wanted and not pyright and not any("pyright" in detail for _, detail, _ in in_ci):
            yield True, "it configures pyright, which is not installed", "npm install --global pyright"

    def has_tests(self, files: Collection[str]) -> bool:
        return bool(self.setup.doctests.places) or super().has_tests(files)

    def run_tests(
        self, project: Project, copy: Path, files: Collection[str], scratch: Path, selection: Selection, timeout: float
    ) -> TestRun:
        run = django_runner.run if self.setup.uses_djangos_runner else pytest_runner.run
        return run(project, copy, files, scratch, selection, timeout)

    def test_command(self, files: Sequence[str], *, here: bool = False) -> str:
        python = self.python if here else "python"
        if self.setup.uses_djangos_runner:
            return django_runner.command(self, python, files)
        return shlex.join([*self.setup.django_settings, python, "-m", "pytest", *self.setup.pytest_options, *files])

    def test_file_for(self, source: str, files: Collection[str]) -> str:
        return django_tests.file_for(source, files) if self.setup.uses_djangos_runner else ""

    def test_file(self, subject: str) -> str:
        return f"test_{subject.replace('-', '_')}.py"

    def test_framework(self, is_mentioned: Mentioned) -> tuple[str, str]:
        """New tests must run for the user too, with the runner that they have."""
        if self.setup.uses_djangos_runner:
            return "Django", f"{django_tests.HINT} {django_tests.MIGRATIONS_HINT}"
        uses_pytest, uses_unittest = (any(map(files.is_python, is_mentioned(word))) for word in ("pytest", "TestCase"))
        if not uses_pytest and (uses_unittest or self.environment.lent):
            hint = "This project does not use pytest: write methods of a unittest.TestCase, and do not import pytest."
            return "unittest", hint
        return "pytest", "Use only fixtures that you can see, or pytest's own."

    def fixture_files(self, test_file: str) -> Sequence[str]:
        if self.setup.uses_djangos_runner:
            return [f"{test_file.rpartition('/')[0]}/{name}.py".lstrip("/") for name in ("base", "factories", "utils")]
        beside = f"{test_file.rpartition('/')[0]}/conftest.py".lstrip("/")
        return list(dict.fromkeys((beside, "tests/conftest.py", "conftest.py")))

    def checks(self, *, quick: bool) -> Mapping[str, Reviewer]:
        of_django = {"migrations": migrations.check} if self.setup.django else {}
        return QUICK_CHECKS if quick else {**QUICK_CHECKS, **SLOW_CHECKS, **of_django}

    def try_tools(self, project: Project, root: Path) -> None:
        lint.try_settings(project, root)

    def autofix(self, project: Project, path: str, settings_root: Path, before: Source, after: Source) -> bytes:
        return Autofix(path, settings_root, project).fixed(before, after) if files.is_python(path) else after.to_bytes()

    def alters_dependencies(self, change: Change) -> bool:
        return bool(dependencies.altered(change))
