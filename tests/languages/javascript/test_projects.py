"""Whole checks and runs, on projects as people have them."""

import json
import os
import subprocess

import pytest

from loopdev.languages.project import Project
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from tests.support.script import Script, verdicts

FEES = "export function fee(amount) {\n  return amount / 10;\n}\n"
TYPED = FEES.replace("(amount)", "(amount: number)")
VITEST = """\
import { expect, it } from "vitest";
import { fee } from "./fees";

it("is a tenth", () => expect(fee(10)).toBe(1));
"""
NODE = """\
import assert from "node:assert";
import test from "node:test";
import { fee } from "%s";

test("is a tenth", () => assert.equal(fee(10), 1));
"""
TSCONFIG = {"strict": True, "module": "esnext", "moduleResolution": "bundler", "skipLibCheck": True, "types": []}
ESLINT = 'export default [{ files: ["**/*.{js,ts}"], rules: { eqeqeq: "error", "no-var": "warn" } }];\n'


def findings(ran, *sources):
    found = (each for each in ran.json["findings"] if each["source"] in sources)
    return sorted((each["path"], each["line"], each["rule"], each["severity"].lower()) for each in found)


def states(ran):
    return {each["name"]: each["state"] for each in ran.json["checks"]}


@pytest.mark.parametrize(
    ("script", "files", "message"),
    [
        ("vitest", {}, "The dependencies of package.json are not installed. Type: npm install"),
        ("vitest", {"pnpm-lock.yaml": ""}, "Type: pnpm install"),
        ("vitest", {".pnp.cjs": ""}, "Type: yarn config set nodeLinker node-modules && yarn install"),
    ],
)
def test_what_is_not_installed_is_refused_for_nothing(package, loopdev, server, script, files, message):
    package({"a.test.js": "", **files}, scripts={"test": script}, devDependencies={"vitest": "3"})
    ran = loopdev("--budget", 2, "Add a tax")
    assert (ran.code, server.requests) == (2, [])
    assert message in " ".join(ran.err.split())


def test_front_end_tooling_leaves_a_python_project_alone(repo):
    alone = Project.find(Git(repo.root), Settings())
    manifest = {"scripts": {"test": "grunt test"}, "devDependencies": {"grunt": "1"}}
    repo.commit({"package.json": json.dumps(manifest), "static/tests/a.js": ""})
    assert Project.find(Git(repo.root), Settings()) == alone
    repo.write({"node_modules/grunt/package.json": "{}"})
    assert Project.find(Git(repo.root), Settings()).toolchain.main == (alone.toolchain,)


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_a_workspace_package_is_that_of_the_change(package, loopdev, manager):
    """`fees` is used through its build, which git ignores."""
    fees = {"main": "dist/fees.js", "scripts": {"build": "mkdir -p dist && cp fees.js dist"}}
    cart = {"scripts": {"test": "node --test"}, "dependencies": {"fees": "workspace:*" if manager == "pnpm" else "1"}}
    files = {
        **{
            f"packages/{name}/package.json": json.dumps({"name": name, "version": "1.0.0", "type": "module", **more})
            for name, more in (("fees", fees), ("cart", cart))
        },
        **({"pnpm-workspace.yaml": "packages: [packages/*]"} if manager == "pnpm" else {}),
        "packages/fees/fees.js": FEES,
        "packages/cart/cart.test.js": NODE % "fees",
        ".gitignore": "dist\n*lock*\n",
    }
    repo = package(files, private=True, workspaces=["packages/*"], scripts={"test": "npm test --workspaces"})
    subprocess.run([manager, "install", "--offline"], check=True, env={**os.environ, "npm_config_audit": "false"})
    repo.write({"packages/fees/dist/fees.js": FEES, "packages/fees/fees.js": FEES.replace("10", "20")})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, ran.json["tests"]["failed"]) == (1, 1), ran.out


@pytest.mark.slow
def test_another_runner_is_known_by_its_exit_code(package, loopdev, server):
    test = 'import { fee } from "./fees.js";\nprocess.exit(fee(10) === 1 ? 0 : 1);\n'
    repo = package({"fees.js": FEES, "test.js": test}, type="module", scripts={"test": "node test.js"})
    refused = loopdev("--budget", 2, "Add a tax")
    assert (refused.code, server.requests, "--test-command" in refused.err) == (2, [], True)
    repo.write({"fees.js": FEES.replace("/ 10", "* 0.1")})
    ran = loopdev("check", "--base", "main", "--json")
    assert (ran.code, "only its exit code is known" in ran.out) == (0, True)
    repo.write({"fees.js": FEES.replace("10", "20"), "test.js": test.replace("=== 1", "> 0")})
    assert loopdev("check", "--base", "main").code == 1


@pytest.mark.slow
def test_only_new_findings_count_under_the_settings_of_the_base(package, node_modules, loopdev):
    old = "export const old = (a) => a == 1;\n"
    files = {
        "src/fees.js": FEES + old,
        "src/typed.ts": "export const rate = 1;\n",
        "src/user.ts": 'import { rate } from "./typed";\n\nexport const n: number = rate;\n',
        "test/fees.test.js": NODE % "../src/fees.js",
        "eslint.config.js": ESLINT.replace("{js,ts}", "js"),
        "tsconfig.json": json.dumps({"files": [], "references": [{"path": "src"}]}),
        "src/tsconfig.json": json.dumps({"compilerOptions": {**TSCONFIG, "composite": True, "lib": ["es5"]}}),
    }
    scripts = {"test": "npm run lint && node --test", "lint": "eslint . && prettier -c src"}
    repo = package(files, node_modules, type="module", scripts=scripts)
    new = "export const b = (a) => a == 2;\nexport const c = (a) => a == 3; // eslint-disable-line\nexport var d=1;\n"
    typed = 'export const rate = "1";\n// @ts-ignore\nexport const e: string = 1;\n'
    repo.write({"src/fees.js": FEES + old + new, "src/typed.ts": typed, "eslint.config.js": "export default [{}];\n"})
    ran = loopdev("check", "--base", "main", "--json")
    assert ran.code == 1
    assert findings(ran, "lint", "types", "format") == [
        ("src/fees.js", 5, "eqeqeq", "high"),
        ("src/fees.js", 6, "eqeqeq", "low"),
        ("src/fees.js", 7, "prettier", "high"),
        ("src/typed.ts", 3, "TS2322", "low"),
        ("src/user.ts", 3, "TS2322", "high"),
    ], states(ran)


@pytest.mark.slow
def test_biome_and_a_legacy_eslint(package, node_modules, loopdev):
    files = {
        "fees.js": FEES,
        "fees.test.js": NODE % "./fees.js",
        "biome.json": '{"formatter": {"indentStyle": "space"}}',
        ".eslintrc.json": '{"parserOptions": {"sourceType": "module", "ecmaVersion": 2022}, "rules": {"no-var": 1}}',
    }
    lint = "biome ci . && ESLINT_USE_FLAT_CONFIG=false eslint --max-warnings 0 ."
    repo = package(files, node_modules, type="module", scripts={"test": "node --test", "lint": lint})
    new = "debugger;\n// biome-ignore lint/suspicious/noDebugger: needed\ndebugger;\nexport var a = 1;\nfee( 1 );\n"
    repo.write({"fees.js": FEES + new})
    ran = loopdev("check", "--base", "main", "--json")
    assert findings(ran, "lint", "format") == [
        ("fees.js", 4, "lint/suspicious/noDebugger", "high"),
        ("fees.js", 6, "lint/suspicious/noDebugger", "low"),
        ("fees.js", 7, "no-var", "high"),
        ("fees.js", 8, "biome", "high"),
    ], ran.json["checks"]


@pytest.mark.slow
def test_a_linter_that_cannot_start_is_refused_for_nothing(package, node_modules, loopdev, server):
    files = {"fees.js": FEES, "fees.test.js": NODE % "./fees.js", "eslint.config.js": 'import "absent-plugin";\n'}
    package(files, node_modules, type="module")
    ran = loopdev("--budget", 2, "Add a tax")
    assert (ran.code, server.requests, "absent-plugin" in ran.err) == (2, [], True)


@pytest.mark.slow
def test_a_feature_is_tested_first_in_the_projects_own_way(package, node_modules, loopdev, server):
    files = {
        "src/fees.ts": TYPED,
        "src/fees.spec.ts": VITEST,
        "tsconfig.json": json.dumps({"compilerOptions": {**TSCONFIG, "target": "es2022"}}),
    }
    scripts = {"test": "tsc --noEmit && vitest", "lint": "prettier --check src"}
    repo = package(files, node_modules, type="module", scripts=scripts, devDependencies={"vitest": "3"})
    criteria = [{"id": "C1", "kind": "new", "text": "tax() is a fifth"}]
    tests = "import {expect, it} from 'vitest'\nimport {tax} from './tax'\nit('is a fifth', () => expect(tax(10)).toBe(2))\n"
    tests += "it('has no ceiling', () => expect(tax(77770)).toBe(15554))\n"
    code = "```ts\n/** A fifth. */\nexport function tax(amount:number){return amount/5}\n```"
    server.answer = script = Script(
        design={"title": "Add a tax", "approach": "A new module.", "criteria": criteria},
        plan={"units": [{"file": "src/tax.ts", "definition": "tax", "behaviour": "A fifth."}]},
        tests=[f"C1: is a fifth, has no ceiling\n```ts\n{each}```" for each in (tests.replace("expect, ", ""), tests)],
        code=[code.replace("amount/5", "amount-8"), code],
        judge=verdicts(C1="PASS"),
    )
    before = repo.state()
    ran = loopdev("--budget", 2, "--json", "Add a tax of a fifth")
    assert (ran.code, ran.json["outcome"]) == (0, "ready"), ran.err
    branch = ran.json["branch"]
    assert repo.git("diff", "--name-only", "main", branch).split() == ["src/tax.spec.ts", "src/tax.ts"]
    assert "(amount: number) {\n  return amount / 5;\n" in repo.git("show", f"{branch}:src/tax.ts")
    assert "Cannot find name 'expect'" in script.prompts["tests"][1]
    assert "kept-back test 1 fails" in script.prompts["code"][1] and "77770" not in "".join(script.prompts["code"])
    assert "You write vitest tests" in script.prompts["tests"][0]
    assert [stage for stage, texts in script.prompts.items() if "pytest" in "".join(texts)] == []
    subprocess.run(["node_modules/.bin/prettier", "--check", ".loopdev"], cwd=repo.root, check=True)
    assert repo.state() == before
