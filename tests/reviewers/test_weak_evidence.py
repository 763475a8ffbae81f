"""What weak evidence costs, and so what each `--score` lets through."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from loopdev.jobs.feature.stages import mutants
from loopdev.languages.registry import language_of
from loopdev.reviewers import swallowed_errors
from loopdev.reviewers.tests.runner import Runner
from tests.support.repo import CART, CART_TESTS, FEATURE_TESTS
from tests.support.script import FEATURE, Script, fenced

SOURCE, TESTS = "src/shop/cart.py", "tests/test_cart.py"
FIXED = CART.replace(">= 5000", ">= 5000 or not total")
REAL = "\n\ndef test_empty_order():\n    assert shipping(0) == 0\n"
IDLE = "\n\ndef test_large_order():\n    assert shipping(9000) == 0\n"
SWALLOWING = "\n\ndef parsed{}(text):\n    try:\n        return int(text)\n    except Exception:\n        return 0\n"
WIDER = FIXED.replace("in lines)", "in lines or ())")
WIDE = WIDER.replace("499", "FEE") + "\n\nFEE = 499\n"
# By the rows of the manual's table.
CHANGES = {
    "A test that fails without the change, also beside tests that pass": {SOURCE: FIXED, TESTS: REAL + IDLE},
    "Only tests, comments, documents or annotations": {
        SOURCE: CART.replace("(total):", '(total: int) -> int:\n    """In cents."""'),
        TESTS: IDLE,
    },
    "A tested change that swallows one error": {
        SOURCE: CART + SWALLOWING.format(""),
        TESTS: "\n\ndef test_parsed():\n    from shop.cart import parsed\n\n    assert parsed('x') == 0\n",
    },
    "One changed function, with no test": {SOURCE: FIXED},
    "One changed function, whose new tests pass without the change": {SOURCE: FIXED, TESTS: IDLE},
    "Three or more, with no test that fails without them": {SOURCE: WIDE},
    "The same, in code that no test runs and that swallows errors": {
        SOURCE: WIDE + "".join(map(SWALLOWING.format, range(9)))
    },
}


def in_the_manual(row):
    manual = (Path(__file__).parents[2] / "references/LOOP.md").read_text()
    score, *verdicts = re.search(rf"(?m)^\| {row} \| (.*) \|$", manual)[1].split(" | ")
    assert verdicts == ["passes" if float(score) >= needed else "fails" for needed in (90, 97, 99)]
    return float(score)


@pytest.mark.slow
@pytest.mark.parametrize("row", CHANGES)
def test_the_manual_says_what_each_score_lets_through(repo, loopdev, row):
    repo.write({SOURCE: CHANGES[row][SOURCE], TESTS: CART_TESTS + CHANGES[row].get(TESTS, "")})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, ran.json["score"]["aggregate"]) == (0, in_the_manual(row)), ran.json["findings"]


@pytest.mark.slow
def test_a_feature_run_loses_points_for_the_mutants_that_live_and_buys_no_test(repo, loopdev, server):
    no_boundary = fenced(FEATURE_TESTS.replace("(10000) == 9000", "(20000) == 18000"))
    server.answer = script = Script(tests=Script().answers["tests"].replace(fenced(FEATURE_TESTS), no_boundary))
    ran = loopdev("--budget", 2, "--depth", "full", "--json", FEATURE)
    report = Path(ran.json["run_dir"], "report-1.json").read_text()
    assert (ran.code, script.asked["tests"], report.count('"survivor"')) == (0, 1, 2), report
    assert "no test notices `total < 0` becoming `total <= 0`" in report
    assert ran.json["score"]["aggregate"] == in_the_manual("In a run, two of the five mutants live")


@pytest.mark.slow
def test_an_old_test_that_needs_another_file_to_run_first_kills_no_mutant(repo, loopdev, server):
    first = "import os\n\n\ndef test_first():\n    assert os.environ.setdefault('OPEN', 'yes')\n"
    second = "import os\n\n\ndef test_second():\n    assert 'OPEN' in os.environ\n"
    repo.commit({"tests/test_a.py": first, "tests/test_discount.py": second})
    no_boundary = fenced(FEATURE_TESTS.replace("(10000) == 9000", "(20000) == 18000"))
    server.answer = Script(tests=Script().answers["tests"].replace(fenced(FEATURE_TESTS), no_boundary))
    ran = loopdev("--budget", 2, "--depth", "full", "--json", FEATURE)
    assert (ran.code, Path(ran.json["run_dir"], "report-1.json").read_text().count('"survivor"')) == (0, 2)


@pytest.mark.slow
def test_a_mutant_in_a_slow_suite_meets_the_frozen_tests_first_and_gets_their_time(repo, loopdev, server, monkeypatch):
    original, limits = Runner.run, []

    def run(self, tree, timeout, only=(), watch=()):
        limits.append((timeout, any("::" in each for each in only)))
        return replace(original(self, tree, timeout, only, watch), seconds=2 if only else 1000)

    monkeypatch.setattr(Runner, "run", run)
    server.answer = Script()
    assert loopdev("--budget", 2, "--depth", "full", FEATURE).code == 0
    assert (limits.count((20 + 5 * 2, True)), limits.count((20 + 5 * 2, False))) == (mutants.SAMPLE, 1)


def test_the_sample_of_mutants_follows_the_code_alone():
    def drawn(text):
        return [each.change for each in mutants.sample(language_of("a.py").mutants("a.py", text, range(99)))]

    code = "".join(f"A{number} = {number}\n" for number in range(40))
    assert len(drawn(code)) == mutants.SAMPLE
    assert drawn(f"# A comment.\n{code}") == drawn(code) != drawn(code.replace("= 39", "= 77"))


# Each line with the word DROPS is reported, and no other.
SWALLOWED = {
    "a.py": """\
def f():
    try: g()
    except KeyError: pass
    except (OSError, Exception): pass  # DROPS
    except: return []  # DROPS
    try: g()
    except Exception as error: return str(error)
    except BaseException: log.exception("no")
    with suppress(OSError): g()
    with contextlib.suppress(Exception): g()  # DROPS
""",
    "a.ts": """\
try { g() } catch { /* DROPS */ }
try { g() } catch (error: unknown) { return; } // DROPS
try { g() } catch (error) { log(error) }
try { g() } catch { return false }
g().then(h)
  .catch(() => {}) // DROPS
  .then(h)
g().catch(function (_) {}) // DROPS
g().catch((error) => log(error))
""",
    "a.go": """\
package a
func f() (int, error) {
	defer func() { recover() }() // DROPS
	_ = err // DROPS
	_ = file.Close()
	if err := g(); err != nil { // DROPS
	}
	if readErr != nil { return 0, nil } // DROPS
	if err != nil { return 0, err }
	if err != nil { log(err); return 0, nil }
}
func parse() *T {
	if err != nil { return nil }
}
""",
    "src/a.rs": """\
fn f() {
    match g() { Ok(x) => h(x), Err(_) => {} } // DROPS
    match g() { Err(NotFound) => {}, Err(error) => log(error) }
    if let Err(_) = g() {} // DROPS
    fs::write(path, text).ok(); // DROPS
    let _ = fs::remove_file(path); // DROPS
    let _ = sender.send(1);
    let _ = write!(text, "a");
    let found = g().ok();
    g().ok()
}
#[cfg(test)]
mod tests { fn helper() { let _ = g(); } }
""",
}


@pytest.mark.parametrize("path", SWALLOWED)
def test_an_error_that_is_dropped_is_known_by_its_syntax(path):
    marked = [number for number, line in enumerate(SWALLOWED[path].splitlines(), 1) if "DROPS" in line]
    assert sorted(language_of(path).swallowed_errors(SWALLOWED[path])) == marked


def test_only_a_swallowed_error_that_is_new_in_the_product_counts(change):
    old, new = SWALLOWING.format("_old"), SWALLOWING.format("_new")
    found = swallowed_errors.check(change({SOURCE: CART + old + new, TESTS: new}, base={SOURCE: CART + old})).findings
    assert [(each.path, each.line) for each in found] == [(SOURCE, 22)]


@pytest.mark.parametrize(
    ("path", "before", "alike", "other"),
    [
        ("a.py", "N = 1\n", "N: int = 1\n__version__ = '2'\n", "N = 2\n"),
        ("a.ts", "function f(a) { return a }", "/** F. */\nfunction f(a: T): T { return a; }", "function f(a) {}"),
        ("a.go", "func f() { g() }", "// f does.\nfunc f() {\n\tg()\n}\ntype T int", "func f() { h() }"),
        ("src/a.rs", "fn f() { g() }", "fn f() { g() }\n#[cfg(test)]\nmod tests { fn t() {} }", "fn f() { h() }"),
    ],
)
def test_notes_on_the_code_are_no_change_of_behaviour(path, before, alike, other):
    behaviours = language_of(path).behaviours
    assert behaviours(alike) == behaviours(before) != behaviours(other)
