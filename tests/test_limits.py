"""Past each stated limit there is a refusal that names it, and no traceback."""

from pathlib import Path

import pytest

from tests.support.repo import RIGHT
from tests.support.script import Script, fenced

DEEP = 200_000


def sparse(name, size):
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("wb") as file:
        file.truncate(size)


def test_files_that_are_too_large(loopdev):
    sparse("r.json", 100_000_001)
    sparse("run/ledger.jsonl", 500_000_001)
    assert [("the limit" in ran.err, ran.code) for ran in (loopdev("score", "r.json"), loopdev("show", "run"))] == [
        (True, 2)
    ] * 2
    sparse("loopdev.toml", 1_000_001)
    assert "the limit for a settings file" in loopdev("--budget", 1, "a thing").err


def test_files_that_nest_too_deep(loopdev):
    Path("r.json").write_text('{"findings": ' + "[" * DEEP + "]" * DEEP + "}")
    Path("run").mkdir()
    Path("run/ledger.jsonl").write_text("[" * DEEP + "]" * DEEP + "\n{}\n")
    assert [loopdev(*args).code for args in (("score", "r.json"), ("show", "run"))] == [2, 2]
    Path("loopdev.toml").write_text("checks = " + "[" * DEEP + "]" * DEEP)
    assert "nested too deep" in loopdev("--budget", 1, "a thing").err


@pytest.mark.parametrize(
    "reply",
    [
        fenced("x = " + "(" * 5000 + ")" * 5000 + f"\n{RIGHT}"),
        fenced("x = " + "1+" * 100_000 + f"1\n{RIGHT}"),
        fenced("x = " + "1+" * 600 + f"1\n{RIGHT}"),
        fenced("x = y" + ".a" * 100_000 + f"\n{RIGHT}"),
        fenced(RIGHT) + "`" * 1_000_001,
        "```\n" * 200_000,
    ],
    ids=["brackets", "operators", "fewer operators", "attributes", "too long", "fences"],
)
@pytest.mark.slow
def test_a_reply_past_a_limit_is_only_rejected(quick_run, repo, reply):
    ran = quick_run(script=Script(code=[reply, fenced(RIGHT)]))
    assert (ran.code, repo.git("show", f"{ran.json['branch']}:src/shop/discount.py")) == (0, RIGHT)


@pytest.mark.parametrize("source", ["x = " + "1+" * 100_000 + "1\n", "# big\n" * 900_000], ids=["deep", "large"])
def test_a_source_file_past_a_limit_is_refused_before_any_request(quick_run, repo, server, source):
    repo.commit({"src/shop/discount.py": source})
    ran = quick_run()
    assert (ran.code, server.requests, "limit" in ran.err) == (2, [], True)
