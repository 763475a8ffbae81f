"""A repository with several projects, or with one that is not in Python."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from loopdev.languages.change import Change, Found, NotApplicable, Reviewer, ToolError, by_name
from loopdev.languages.interface import Mentioned, Missing, Toolchain
from loopdev.languages.test_ids import file_of
from loopdev.languages.test_runs import Place, Selection, TestRun
from loopdev.workspace import paths
from loopdev.workspace.git import Changed
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree

if TYPE_CHECKING:
    from loopdev.languages.project import Project


@dataclass(frozen=True)
class Combined(Toolchain):
    """Each of the `parts` checks its own files. The `main` ones are the repository's projects, the largest first.

    One that is not installed is left out, and only a change of its own code goes unverified.
    """

    folder: str
    parts: tuple[Toolchain, ...]
    main: tuple[Toolchain, ...]

    @property
    def notices(self) -> tuple[str, ...]:  # type: ignore[override]
        lacking = (f"{each.obstacle}, so no change of its code can be verified." for each in self.main if each.obstacle)
        return *(notice for each in self.main for notice in each.notices), *(() if self.obstacle else lacking)

    @property
    def _usable(self) -> list[Toolchain]:
        return [each for each in self.parts if not each.obstacle]

    @property
    def _first(self) -> Toolchain:
        return min(self.main, key=lambda each: bool(each.obstacle))

    def serving(self, path: str) -> Toolchain:
        owners = (each for each in self.parts if each.owns(path))
        return max(owners, key=lambda each: len(each.folder), default=self._first)

    # The environment.

    @property
    def description(self) -> str:
        return "; and on ".join(each.description for each in self.main if not each.obstacle) or self._first.description

    @property
    def obstacle(self) -> str:
        return self._first.obstacle

    @property
    def install_command(self) -> str:
        return " && ".join(each.install_command for each in self.main if each.obstacle) or self._first.install_command

    @property
    def readable(self) -> Sequence[Path]:
        return [path for each in self.parts for path in each.readable]

    @property
    def installed_in_place(self) -> Sequence[str]:
        return [folder for each in self.parts for folder in each.installed_in_place]

    @property
    def caches(self) -> Sequence[Path]:
        return [path for each in self._usable for path in each.caches]

    @property
    def stored_settings(self) -> Mapping[str, str]:
        return {key: value for each in self.parts for key, value in each.stored_settings.items()}

    def furnish(self, copy: Path) -> None:
        for each in self.parts:
            each.furnish(copy)

    def variables(self, copy: Path, *, importable: bool) -> Mapping[str, str]:
        """Each part's own programs come before those of the user's PATH."""
        usual = os.environ.get("PATH", os.defpath)
        every = [each.variables(copy, importable=importable) for each in self._usable]
        own = filter(None, (each.get("PATH", usual).removesuffix(usual).rstrip(os.pathsep) for each in every))
        return {**{key: value for each in every for key, value in each.items()}, "PATH": os.pathsep.join((*own, usual))}

    def faults(self) -> Iterator[tuple[bool, str, str]]:
        for each in self.main:
            if each.obstacle:
                yield bool(self.obstacle), each.obstacle, each.install_command
            else:
                yield from each.faults()

    # Tests.

    def run_tests(
        self,
        project: "Project",
        copy: Path,
        files: Collection[str],
        scratch: Path,
        selection: Selection,
        timeout: float,
    ) -> TestRun:
        runs, watched = list[TestRun](), set[Place]()
        for number, part in enumerate(self._usable):
            own = self._selected(selection, part)
            if own.only or (not selection.only and part.has_tests(files)):
                (folder := scratch / str(number)).mkdir()
                runs.append(part.run_tests(replace(project, toolchain=part), copy, files, folder, own, timeout))
                watched.update(own.watch)
        unwatched = [place for place in selection.watch if place not in watched]  # no test of their project ran

        def missed(of: Callable[[TestRun], tuple[Place, ...] | None]) -> tuple[Place, ...] | None:
            places = [of(run) for run in runs]
            return None if None in places else (*unwatched, *(place for some in places for place in some or ()))

        return TestRun(
            {name: case for run in runs for name, case in run.cases.items()},
            {name: detail for run in runs for name, detail in run.broken.items()},
            "\n".join(run.stopped for run in runs if run.stopped),
            sum(run.seconds for run in runs),
            missed(lambda run: run.unreached),
            missed(lambda run: run.untested),
            next((run.code for run in runs if run.code), 0),
        )

    def _selected(self, selection: Selection, part: Toolchain) -> Selection:
        def own(names: Sequence[str]) -> list[str]:
            return [name for name in names if self.serving(file_of(name)) is part]

        watch = [place for place in selection.watch if self.serving(place[0]) is part]
        return replace(
            selection, only=own(selection.only), keep=own(selection.keep), drop=own(selection.drop), watch=watch
        )

    def test_command(self, files: Sequence[str], *, here: bool = False) -> str:
        by_part = ((part, [file for file in files if self.serving(file) is part]) for part in self.parts)
        commands = [part.test_command(own, here=here) for part, own in by_part if own]
        return " && ".join(commands or [each.test_command([], here=here) for each in self.main if not each.obstacle])

    def test_file(self, subject: str) -> str:
        return self._first.test_file(subject)

    def test_framework(self, is_mentioned: Mentioned) -> tuple[str, str]:
        return self._first.test_framework(is_mentioned)

    def missing_modules(
        self, change: Change, base: TestRun, given: TestRun, tests: Collection[str], files: Sequence[str]
    ) -> Missing | None:
        usable = (each for each in self.main if not each.obstacle)
        found = (each.missing_modules(_for(each, change), base, given, tests, files) for each in usable)
        return next(filter(None, found), None)

    def can_change_results(self, change: Change, file: Changed) -> bool:
        return any(each.can_change_results(_for(each, change), file) for each in self._usable)

    def affects_other_tests(self, change: Change, file: Changed) -> bool:
        part = self.serving(file.before or file.after or "")
        return part.affects_other_tests(_for(part, change), file)

    # Coverage.

    def changed_statements(self, change: Change) -> list[Place]:
        return self._places(change, lambda part: part.changed_statements)

    def changed_code(self, change: Change) -> list[Place]:
        return self._places(change, lambda part: part.changed_code)

    def changed_models(self, change: Change) -> Mapping[str, Place]:
        return {name: place for each in self._usable for name, place in each.changed_models(_for(each, change)).items()}

    def _places(self, change: Change, of: Callable[[Toolchain], Callable[[Change], list[Place]]]) -> list[Place]:
        found = ((each, place) for each in self._usable for place in of(each)(_for(each, change)))
        return [place for part, place in found if self.serving(place[0]) is part]

    # Checks and repairs.

    def checks(self, *, quick: bool) -> Mapping[str, Reviewer]:
        own = (
            {name: partial(_check_for, each, check) for name, check in each.checks(quick=quick).items()}
            for each in self._usable
        )
        lacking = {"toolchain": self._check_installed} if len(self._usable) < len(self.parts) else {}
        return by_name(*own, lacking)

    def _check_installed(self, change: Change) -> Found:
        changed = (path for file in change.files for path in (file.before, file.after) if path)
        for path in (path for path in changed if paths.is_code(path) or paths.is_foreign_test(path)):
            part = self.serving(path)
            if part.obstacle and part.owns(path) and part in self.main and not change.settings.test_command:
                raise ToolError(f"{path} cannot be tested: {part.obstacle}. Type: {part.install_command}")
        raise NotApplicable("no code changed in a project that is not installed")

    def try_tools(self, project: "Project", root: Path) -> None:
        for each in (each for each in self.main if not each.obstacle):
            each.try_tools(replace(project, toolchain=each), root)

    def autofix(self, project: "Project", path: str, settings_root: Path, before: Source, after: Source) -> bytes:
        if (part := self.serving(path)).obstacle:
            return after.to_bytes()
        return part.autofix(replace(project, toolchain=part), path, settings_root, before, after)

    # Dependencies.

    def adding(
        self, project: "Project", worktree: Worktree, requirements: Sequence[str], osv_url: str
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        return self._adder.adding(replace(project, toolchain=self._adder), worktree, requirements, osv_url)

    def installed(self, project: "Project", pins: Mapping[str, str], folder: Path) -> "Project":
        new = self._adder.installed(replace(project, toolchain=self._adder), pins, folder)
        parts, main = (
            tuple(new.toolchain if each is self._adder else each for each in some) for some in (self.parts, self.main)
        )
        return replace(new, toolchain=replace(self, parts=parts, main=main))

    @property
    def _adder(self) -> Toolchain:
        return next((each for each in self.main if each.adds_dependencies), self._first)

    @property
    def adds_dependencies(self) -> bool:  # type: ignore[override]
        return self._adder.adds_dependencies

    def alters_dependencies(self, change: Change) -> bool:
        return any(each.alters_dependencies(_for(each, change)) for each in self._usable)


def _for(part: Toolchain, change: Change) -> Change:
    return replace(change, project=replace(change.project, toolchain=part))


def _check_for(part: Toolchain, check: Reviewer, change: Change) -> Found:
    return check(_for(part, change))
