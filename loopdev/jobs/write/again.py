"""An earlier authoring run, as its ledger says that it was asked for."""

from contextlib import suppress
from pathlib import Path

from loopdev.errors import BadInput
from loopdev.jobs.recorded import came_with_a_clone, with_todays
from loopdev.jobs.write.launch import STORED
from loopdev.ledger.draft import Setup
from loopdev.ledger.events import reading_start
from loopdev.ledger.folder import LEDGER, RunFolder
from loopdev.prose.drafts import KINDS
from loopdev.settings import Settings
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git


def settings_of(folder: RunFolder) -> Settings:
    """Raises BadInput unless the files that the ledger names are safe to compile and to write."""
    started, ledger = folder.ledger.started, folder.path / LEDGER
    known_secrets.guard()
    setup, cloned = Setup.of(started), False
    with suppress(BadInput):
        cloned = came_with_a_clone(Git.around(folder.path), folder)
    if cloned:
        raise BadInput(f"git tracks {ledger}, so it may not be your own, and it names files to write. Start a new run.")
    for file in map(Path, setup.draft.encodings):
        if file.is_absolute() or ".." in file.parts or file.suffix.lower() not in (*KINDS, ".bbl", ""):
            raise BadInput(f"line 1 of {ledger} is damaged: {file} is no file of a draft.")
    if not (home := setup.home(folder.path)).is_dir():
        raise BadInput(f"the draft's folder, {home}, is gone. Put the run's folder back where it was beside the draft.")
    with reading_start(ledger):
        return with_todays({key: value for key, value in started.options.items() if key in STORED})
