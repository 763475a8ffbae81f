import pytest

from tests.support.loops import BROKEN, LOOP, MEND, PASS
from tests.support.script import Script


@pytest.fixture
def looping(loopdev, repo, server):
    """Runs `mend` on a shop with a failing test, with local models unless a flag says otherwise."""
    repo.commit({"src/shop/cart.py": BROKEN})

    def run(*flags, loop=LOOP, **answers):
        repo.write({".loopflow/loops/mend.yaml": loop})
        server.answer = run.script = Script(**{"fix": [MEND, "Mended."], "verify": PASS, **answers})
        return loopdev("loop", "run", "mend", "-b", 0, *flags, "--json")

    return run
