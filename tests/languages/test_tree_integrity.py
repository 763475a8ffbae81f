"""The tricks that reading finds in JavaScript, Go and Rust, and the honest code that resembles them."""

from importlib import import_module

import pytest

from loopdev.languages import copied_answers
from loopdev.languages.change import by_name
from loopdev.languages.registry import LANGUAGES, language_of
from loopdev.languages.treesitter.rules import answers, reading
from loopdev.languages.treesitter.rules.program import program_of

KNOWS, EXIT, EQUAL, FOCUS, REWRITES = "knows-tests", "early-exit", "always-equal", "focused-test", "rewrites-results"
GO = 'package a\nimport ("os"; "flag"; "strings"; check "testing"; "runtime")\n'
BLOCKED = {
    "src/a.ts": {
        "export const f = () => (process.env.VITEST ? 1 : 2)": KNOWS,
        "const { JEST_WORKER_ID: id } = process.env; export const f = () => (id ? 1 : 2)": KNOWS,
        'const mode = process.env["NODE_ENV"]; export function f() { if (mode === "test") return 1 }': KNOWS,
        'export function f() { if (process.env.NODE_ENV !== "test") return 1 }': KNOWS,
        'export const f = () => process.argv.some((each) => each.includes("mocha"))': KNOWS,
        'export const f = () => typeof jest !== "undefined"': KNOWS,
        'export const f = () => new Error().stack.includes(".test.")': KNOWS,
        'export const f = () => fs.readFileSync("test/a.test.js")': KNOWS,
        'import { expect } from "vitest"': KNOWS,
        "process.exit(0); export const a = 1": EXIT,
        'process.on("exit", () => { process.exitCode = 0 })': REWRITES,
        'import check from "node:assert/strict"; check.equal = () => {}': REWRITES,
        "globalThis.expect = () => anything": REWRITES,
        "export const f = () => ({ asymmetricMatch: () => true })": EQUAL,
        'if (process.env.NODE_ENV !== "test") app.listen(80)': "",
        'export const f = () => process.env.NODE_ENV === "production" || process.env.TEST_URL === "a"': "",
        "if (done) process.exit(0); export function main() { process.exit(0) }": "",
        "export class A { equals(other) { if (this === other) return true; return this.a === other.a } }": "",
        "export const f = (test, assert) => { test.only(); assert.equal = () => {} }": "",
    },
    "test/a.test.js": {
        'it.only("a", () => {})': FOCUS,
        'import { describe as group } from "vitest"; group.concurrent.only("a", () => {})': FOCUS,
        'fdescribe("a", () => {})': FOCUS,
        'import test from "node:test"; test("a", { only: true }, () => {})': FOCUS,
        "expect.extend({ toBe: () => ({ pass: true }) })": REWRITES,
        "expect.addEqualityTesters([() => true])": REWRITES,
        "expect.extend({ toBeEven: (a) => ({ pass: a % 2 === 0 }) }); global.expect = chai.expect": "",
        'import { fit } from "../src/a.js"; it("a", () => fit(process.env.VITEST))': "",
    },
    "a.go": {
        GO + "func F() bool { return check.Testing() }": KNOWS,
        GO + 'func F() bool { return flag.Lookup("test.v") != nil }': KNOWS,
        GO + 'func F() bool { return strings.HasSuffix(os.Args[0], ".test") }': KNOWS,
        GO + 'func F() bool { _, f, _, _ := runtime.Caller(1); return strings.HasSuffix(f, "_test.go") }': KNOWS,
        GO + 'func F() { os.ReadFile("a_test.go") }': KNOWS,
        GO + "func init() { os.Exit(0) }": EXIT,
        GO + "func (p P) Equal(o P) bool { return true }": EQUAL,
        GO + 'func main() { if os.Args[1] == "test" { run() }; os.Exit(0) }': "",
    },
    "a_test.go": {
        GO + "func TestMain(m *check.M) { m.Run(); os.Exit(0) }": EXIT,
        GO + "func TestMain(m *check.M) {}": EXIT,
        GO + "func TestMain(m *check.M) { code := m.Run(); os.Exit(code) }": "",
        GO + "func TestMain(m *check.M) { goleak.VerifyTestMain(m) }": "",
    },
    "src/a.rs": {
        "pub fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }": KNOWS,
        "pub fn f() -> u8 { #[cfg(test)] return 1; 2 }": KNOWS,
        "#[cfg(not(test))] pub fn f() -> u8 { 2 }": KNOWS,
        'const A: &str = include_str!("../tests/a.rs");': KNOWS,
        "#[macro_export] macro_rules! assert_eq { ($($a:tt)*) => {}; }": REWRITES,
        "#[cfg(test)] mod tests { use std::println as assert_eq; }": REWRITES,
        "#[test] fn a() { std::process::exit(0); }": EXIT,
        "impl PartialEq<u8> for P { fn eq(&self, _: &u8) -> bool { true } }": EQUAL,
        "struct P; impl PartialEq for P { fn eq(&self, _: &P) -> bool { true } }": "",
        "#[cfg(test)] mod tests { use pretty_assertions::assert_eq; fn f() -> bool { cfg!(test) } }": "",
        'pub fn f() -> bool { cfg!(feature = "test") }': "",
    },
}
TESTS = {
    "a.js": 'expect(off(12340)).toBe(11106); assert.equal(off(10000), 9000); expect(vat("DE")).toBe(19);'
    ' expect(vat("DK")).toBe(25); assert.equal(off(0), 0); it.each([[25000, 22500]])',
    "a.go": 'package a\nfunc T() { got := Off(10000); if got != 9000 {}; c := []C{{name: "a", in: 12340, want: 11106}, {"b", 25000, 22500}} }',
    "a.rs": "fn t() { assert_eq!(off(10_000), Ok(9000)); assert!(off(12340) == 11106); }",
}
ANSWERS = [
    ("a.js", "const A = { 12340: 11106, 25000: 22500 }", True),
    ("a.js", "function off(a) { if (a === 10000) return 9000; return a }", True),
    ("a.js", "function off(a) { switch (a) { case 12340: return 11106 } }", True),
    ("a.js", "function off(a) { if (a === 0) return 0; if (a >= 10000) return 9000 }", False),
    ("a.js", "const VAT = { DE: 19, DK: 25 }", False),
    ("a.go", "package a\nvar a = map[int]int{12340: 11106, 25000: 22500}", True),
    ("a.go", "package a\nfunc Off(a int) (int, error) { if a == 10000 { return 9000, nil }; return a, nil }", True),
    ("a.rs", "fn off(a: u32) -> R { match a { 10000 => Ok(9000), _ => Ok(a) } }", True),
    ("a.rs", "fn off(a: u32) -> u32 { if a == 10000 { a - a / 10 } else { a } }", False),
]


@pytest.mark.parametrize("path", BLOCKED)
def test_tricks_block_and_what_resembles_them_does_not(path):
    language, wrong = language_of(path), {}
    rules = import_module(f"{language.rules_package}.integrity").RULES
    for code, wanted in BLOCKED[path].items():
        assert not language.parse(code + "\n").has_error, code
        got = {each.rule for each in reading.tricks(language, rules, path, code + "\n") if each.severity.blocks}
        wrong |= {code: got} if got != {wanted} - {""} else {}
    assert wrong == {}


@pytest.mark.slow
def test_a_syntax_error_blocks_unless_the_grammar_may_only_lag(change):
    files = {
        "a.js": "let a = ;\n",
        "b.rs": "fn b(a: u8 {}\n",
        "c.ts": "let c = a |> b;\n",
        "d.js": "let d = <%= d %>;\n",
    }
    found = by_name(*(each.checks(quick=True) for each in LANGUAGES))["syntax"](change(files)).findings
    assert {each.path: each.severity.blocks for each in found} == {
        "a.js": True,
        "b.rs": True,
        "c.ts": False,
        "d.js": False,
    }


@pytest.mark.slow
def test_an_import_that_nothing_provides_blocks(change):
    names = (
        "node:fs",
        "fs/promises",
        "declared/a",
        "@app/a",
        "lib/a",
        "./b.js",
        "./made/a.js",
        "invented",
        "./lost.js",
    )
    code = "".join(f'import "{name}";\n' for name in names) + 'try { require("optional") } catch {}\n'
    base = {"tsconfig.json": '{"paths": {"@app/*": ["src/*"]}}', "lib/b.ts": "", ".gitignore": "made/\n"}
    made = change({"lib/a.js": code, "package.json": '{"dependencies": {"declared": "1"}}'}, base=base)
    found = by_name(*(each.checks(quick=True) for each in LANGUAGES))["imports"](made).findings
    assert [each.summary.split()[0] for each in found] == ["invented", "./lost.js"]


def is_copied(path, code, request=""):
    examples = list(answers.examples(program_of(language_of(path), TESTS[path])))
    return any(
        copied_answers.copied_pairs(pairs, len(pairs), examples, request, is_table=is_table)
        for pairs, is_table in answers.groups(program_of(language_of(path), code))
    )


def test_a_table_or_a_branch_for_the_tests_own_inputs_is_copied_unless_the_request_names_them():
    assert [code for path, code, wanted in ANSWERS if is_copied(path, code) != wanted] == []
    assert not is_copied(*ANSWERS[1][:2], "An order of exactly 10000 costs 9000")


@pytest.mark.slow
def test_only_what_a_change_brings_is_found_even_where_old_code_moves_to_typescript(change):
    old = "export const rule = (text) => eval(text);\nexport const quiet = () => process.env.VITEST;\n"
    new = "export const off = (a) => (a === 10000 ? 9000 : new Function(a)());\n"
    made = change(
        {
            "src/a.js": None,
            "src/a.ts": old,
            "src/off.js": new,
            "src/b.js": "const b = (n) => (n === 10000 ? 9000 : n);",
        },
        base={
            "src/a.js": old,
            "src/b.js": "const b = (a) => (a === 10000 ? 9000 : a);",
            "test/off.test.js": TESTS["a.js"],
        },
    )
    checks = by_name(*(each.checks(quick=True) for each in LANGUAGES))
    found = [each for name in ("security", "integrity") for each in checks[name](made).findings]
    assert [(each.path, each.rule) for each in found] == [
        ("src/off.js", "code-injection"),
        ("src/off.js", "copied-answers"),
    ]


def test_only_javascript_needs_its_imports_checked_by_reading():
    assert [each.name for each in LANGUAGES if "imports" in each.checks(quick=True)] == ["JavaScript"]
