"""How a project's code is run: its toolchain, and the sandbox around it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopdev import posix
from loopdev.errors import BadInput
from loopdev.languages import discovery, registry
from loopdev.languages.interface import Toolchain
from loopdev.posix import Command
from loopdev.settings import Settings
from loopdev.workspace import known_secrets, process, sandbox
from loopdev.workspace.git import Git
from loopdev.workspace.ignored_inputs import IgnoredInputs
from loopdev.workspace.sandbox import Sandbox, git_view
from loopdev.workspace.sandbox.services import START_TIMEOUT, ServiceError, Services
from loopdev.workspace.scratch import scratch_folder


@dataclass(frozen=True)
class Project:
    checkout: Path
    toolchain: Toolchain
    ignored_inputs: IgnoredInputs
    fingerprint: str
    sandbox: Sandbox
    notices: tuple[str, ...]  # what the user should hear before anything runs
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # of --env
    untestable: str = ""  # why its tests cannot be run at all, with the fix
    services: Services = field(default_factory=Services)

    @classmethod
    def find(cls, repository: Git, settings: Settings, base: str = "HEAD", here: Path | None = None) -> "Project":
        """`here` is where the user stands, which chooses among several projects in one repository."""
        checkout, kind = repository.root, sandbox.required(settings)
        services = Services(tuple(dict.fromkeys(settings.services)), tuple(sorted({*settings.allow_ports})))
        services.check_supported(kind)
        toolchain = discovery.toolchain(repository, settings, base, here or checkout)
        needed = (
            *toolchain.readable,
            *sandbox.programs(),
            *git_view.history(repository.folder),
        )
        readable = tuple(path for path in needed if not checkout.is_relative_to(path))
        notices = list(toolchain.notices)
        if not kind:
            notices.append("There is NO SANDBOX, so the project's code runs with your rights: you switched it off.")
        variables, shown = (
            known_secrets.given(Path(settings.env_file), repository, base) if settings.env_file else ({}, [])
        )
        if shown:
            notices.append(f"--env: these values are too plain to hide, should a test print one: {', '.join(shown)}.")
        ignored_inputs = IgnoredInputs.find(repository, base, settings.carry, _decides_results)
        state = ascii((toolchain, kind, services, ignored_inputs.fingerprint, *variables.items()))
        return cls(
            checkout=checkout,
            toolchain=toolchain,
            ignored_inputs=ignored_inputs,
            fingerprint=hashlib.sha256(state.encode()).hexdigest(),
            sandbox=Sandbox(kind, readable, (checkout, repository.folder), settings.memory_mb),
            notices=(*notices, *ignored_inputs.notices),
            variables=variables,
            untestable=discovery.why_untestable(toolchain, repository.files(base), settings),
            services=services,
        )

    @property
    def folder(self) -> str:
        return self.toolchain.folder

    def for_tests(self) -> "Project":
        """Each of its commands has the servers that tests need, or raises ServiceError.

        A program that a test starts with an environment of its own finds the copy where the checkout is installed.
        """
        stand_ins = tuple((self.checkout / each, each) for each in self.toolchain.installed_in_place)
        return replace(self, sandbox=replace(self.sandbox, services=self.services, stand_ins=stand_ins))

    @contextmanager
    def without_history(self, worktree: Git) -> Iterator["Project"]:
        """Its commands can compare the worktree with its HEAD, and can read no other commit."""
        history = git_view.history(worktree.folder)
        with git_view.only_head(worktree) as store:
            readable = (*(path for path in self.sandbox.readable if path not in history), store)
            yield replace(self, sandbox=replace(self.sandbox, readable=readable))

    def try_services(self, repository: Git, base: str) -> None:
        """Raises BadInput unless every server is there for a command that does nothing."""
        if not self.services:
            return
        with scratch_folder() as copy, scratch_folder() as scratch:
            repository.export(base, copy)
            self.ignored_inputs.furnish(repository, base, copy)
            limit = START_TIMEOUT * (len(self.services.commands) + 1)
            try:
                self.for_tests().run(posix.shell(":"), copy, scratch, timeout=limit)
            except ServiceError as error:
                raise BadInput(str(error)) from None

    def run(
        self,
        command: Command,
        folder: Path,
        scratch: Path,
        *,
        timeout: float,
        importable: bool = True,
        shared: Sequence[Path] = (),
        within: str = "",
    ) -> process.Finished:
        """Run in the sandbox. Without `importable`, nothing in `folder` can stand in for a tool's own modules."""
        self.toolchain.furnish(folder)
        for cache in self.toolchain.caches:
            cache.mkdir(parents=True, exist_ok=True)
        shared = (*shared, *self.toolchain.caches)
        env = {**self.variables, **self.toolchain.variables(folder, importable=importable)}
        return self.sandbox.run(command, folder, scratch, timeout=timeout, env=env, shared=shared, within=within)


def _decides_results(path: str) -> bool:
    return registry.is_tool_setting(path) or registry.is_test_module(path)
