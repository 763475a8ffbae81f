from pathlib import Path

import pytest

from tests.support.prose import BIB, BRIEF, NOTES, prose


@pytest.fixture
def write(loopdev, server):
    """Run on a draft in a folder that is no repository, and hold every run to its cap."""

    def run(script=None, *flags, draft="notes.md", budget=0, brief=BRIEF):
        for name, text in {"notes.md": NOTES, "refs.bib": BIB}.items():
            if not Path(name).exists():
                Path(name).write_text(text)
        server.answer = script or prose()
        ran = loopdev("write", draft, brief, "--budget", budget, "--json", *flags)
        if ran.code != 2:
            assert "loopdev failed" not in ran.out, Path(ran.json["run_dir"], "run.log").read_text()
            assert server.bill <= ran.json["spent_usd"] + 1e-9 <= budget + 1e-9
        return ran

    return run
