"""What is read and repaired without building anything."""

import os
import shutil
import uuid
from pathlib import Path

import pytest

from loopdev.languages import not_run_causes
from loopdev.languages.go import compile_errors, imports
from loopdev.languages.go.language import GO
from loopdev.languages.go.modules import Module
from loopdev.languages.project import Project
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source
from tests.support.go import FEES_TEST, go_file

GO_MOD = """\ufeffmodule "example.com/shop" // ours

go 1.22
toolchain go1.23.4

require github.com/Big/one v1.0.0
require (
	example.org/forked v1.0.0
	example.org/local v1.0.0
	example.org/far v1.0.0 // indirect
)

replace (
	example.org/forked v1.0.0 => example.org/fork v1.1.0
	example.org/local => ../local
)
"""


def test_go_mod_says_what_must_be_downloaded():
    downloads = ("github.com/Big/one@v1.0.0", "example.org/fork@v1.1.0")
    assert Module.read(GO_MOD.replace("\n", "\r\n")) == Module(
        "example.com/shop", (1, 22, 0), (1, 23, 4), downloads, True
    )


def test_only_what_go_test_runs_is_a_test():
    code = """
func TestMain(m *testing.M) {}
func TestA(t *testing.T) {}
func Testify(t *testing.T) {}
func FuzzB(f *testing.F) {}
func BenchmarkC(b *testing.B) {}
func ExampleSilent() {}
func ExampleD() {
	// Output:
}
func (s *Suite) TestE() {}"""
    assert list(GO.test_functions("a_test.go", go_file("a", code))) == [
        f"a_test.go::{n}" for n in ("TestA", "FuzzB", "ExampleD")
    ]
    assert not GO.test_functions("a.go", go_file("a", code))


@pytest.mark.parametrize(
    ("error", "missing", "is_mistake"),
    [
        ("1:2: undefined: shop.Discount", "shop.Discount", False),
        ("1:2: undefined: Rebate", "Rebate", True),
        ("1:2: c.Discount undefined (type Cart has no field or method Discount)", "Discount", False),
        ("1:2: unknown field Discount in struct literal of type Cart", "Discount", False),
        ("1:2: too many arguments in call to Fee\n\thave (number, number)", "Fee", False),
        ("1:2: assignment mismatch: 2 variables but Fee returns 1 value", "Fee", False),
        ("1:2: not enough arguments in call to strings.Cut", "strings.Cut", True),
        ("1:2: no required module provides package example.com/shop/tax; to add it:", "example.com/shop/tax", False),
        ("1:2: package shop/tax is not in std (/go/src/shop/tax)", "shop/tax", False),
        ("1:2: undefined: Discount\na_test.go:2:2: declared and not used: x", "Discount", True),
        ("1:2: TestFee redeclared in this block", "", True),
        ("12: undefined: what a test printed", "", False),
    ],
)
def test_a_compile_error_is_the_lack_of_planned_code_or_a_mistake(error, missing, is_mistake):
    failure = f"my tests/a_test.go:{error}"
    assert compile_errors.missing_name(failure) == missing
    assert compile_errors.is_own_mistake(failure, {"Discount", "Fee", "tax"}) == is_mistake


@pytest.mark.parametrize(
    ("body", "given", "wanted"),
    [
        ("strings.ToLower(s)", ["fmt"], ["strings"]),
        ("rand.Intn(1)", [], ["math/rand"]),
        ("rand.Read(nil)", [], []),  # two packages have it
        ("strings.Nothing()", [], []),
        ("strings := s; strings.ToLower()", [], []),
        ("log.Print()", [], []),  # another file declares it
        ("var _ yaml.Node", [], ["gopkg.in/yaml.v3"]),
        ("other.Do()", ["example.org/named-otherwise"], ["example.org/named-otherwise"]),
        ("", ["example.org/unused", "C"], ["C"]),
    ],
)
def test_imports_are_repaired_where_there_is_one_answer(tmp_path, body, given, wanted):
    library = {"strings": "ToLower", "math/rand": "Intn()\nfunc Read", "crypto/rand": "Read", "log": "Print"}
    for path, name in library.items():
        (tmp_path / path).mkdir(parents=True)
        (tmp_path / path / "a.go").write_text(go_file(path.rpartition("/")[2], f"func {name}()"))
    around = imports.Surroundings([go_file("a", "var log yaml.Node", "gopkg.in/yaml.v3")], {"": tmp_path})
    text = imports.repaired(Source(go_file("a", f"func f(s string) {{ {body} }}", *given)), around).text
    assert [each.path for each in imports.specs(text)] == wanted
    assert body in text and not GO.parse(text).has_error


@pytest.mark.parametrize(
    ("detail", "cause"),
    [
        ('ok\n    a_test.go:9: exec: "protoc": executable file not found in $PATH', "file"),
        ("a.go:4:8: cannot find package example.org/a: Go has not downloaded its module", "module"),
        ("a_test.go:9: dial tcp 127.0.0.1:5432: connect: connection refused", "service"),
        ("a_test.go:9: got 1, want 2", ""),
    ],
)
def test_what_kept_a_test_from_running_is_known(detail, cause):
    assert not_run_causes.of("failed", detail) == cause


def found(repo):
    return Project.find(Git(repo.root), Settings())


@pytest.mark.slow
def test_what_is_not_installed_is_named_with_its_fix(repo, isolated, monkeypatch):
    cache = isolated / "go/pkg/mod"
    repo.commit({"go.mod": GO_MOD, "go.sum": "example.org/far v1.0.0 h1:=\n"})
    lacking = found(repo)
    assert "github.com/Big/one@v1.0.0" in lacking.untestable and lacking.untestable.endswith("Type: go mod download")
    for folder in ("github.com/!big/one@v1.0.0", "cache/vcs"):
        (cache / folder).mkdir(parents=True)
    monkeypatch.setenv("GOFLAGS", "-mod=mod -tags=mine -toolexec=spy")
    partly = found(repo)
    assert not partly.untestable and partly.fingerprint != lacking.fingerprint
    assert partly.toolchain.variables(repo.root, importable=True)["GOFLAGS"] == "-buildvcs=false -tags=mine"
    assert cache / "github.com" in partly.sandbox.readable
    assert not any(map((cache / "cache/vcs").is_relative_to, partly.sandbox.readable))

    (cache / "example.org/far@v1.0.0").mkdir(parents=True)
    assert found(repo).fingerprint != partly.fingerprint

    repo.commit({"go.mod": "module example.com/shop\n\ngo 1.999\n"})
    assert "go.mod needs Go 1.999.0" in found(repo).untestable
    (cache / f"golang.org/toolchain@v0.0.1-go1.999.1.{partly.toolchain.main[0].go.platform}").mkdir(parents=True)
    assert found(repo).toolchain.description == "Go 1.999.1"

    repo.write({"bin/go": '#!/bin/sh\n: > "$0.ran"\n'})
    (repo.root / "bin/go").chmod(0o755)
    repo.commit({})
    others = [each for each in os.environ["PATH"].split(os.pathsep) if not shutil.which("go", path=each)]
    monkeypatch.setenv("PATH", os.pathsep.join((str(repo.root / "bin"), *others)))
    assert "Go is not installed" in found(repo).untestable
    assert not Path(repo.root, "bin/go.ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "is_kept"), [({}, True), ({"test_command": "go test"}, False)])
def test_any_command_can_write_a_cache_but_no_evidence_comes_from_one_that_is_kept(repo, tmp_path, settings, is_kept):
    project, seen = Project.find(Git(repo.root), Settings(**settings)), []
    mark = uuid.uuid4().hex  # the tests' shared cache outlives a run of them
    script = f'go list errors >&2 && cd "$(go env GOCACHE)" && {{ test -e {mark} && echo kept; touch {mark}; }}'
    for name in "ab":
        (copy := tmp_path / name / "copy").mkdir(parents=True)
        done = project.run(["sh", "-c", script], copy, copy.parent, timeout=600)
        seen.append((done.code, bool(done.stdout)))
    assert seen == [(0, False), (0, is_kept)]
    assert not (project.toolchain.serving("fees.go").cache / mark).exists()


@pytest.mark.slow
def test_an_edit_of_tests_reaches_others_through_a_helper_or_a_moved_name(change):
    helper = go_file("shop", "func helper() int { return 1 }")
    made = change(
        {
            "helper_test.go": helper.replace("1", "2"),
            "fees_test.go": go_file("shop", "func TestOther(t *testing.T) {}", "testing"),
            "moved_test.go": FEES_TEST,
            "main_test.go": go_file("shop", "func TestMain(m *testing.M) {}", "testing"),
            "new_test.go": go_file("shop", "func TestNew(t *testing.T) {}", "testing"),
        },
        {"helper_test.go": helper},
    )
    toolchain = made.project.toolchain
    assert {
        f.after: (toolchain.can_change_results(made, f), toolchain.affects_other_tests(made, f)) for f in made.files
    } == {
        **dict.fromkeys(("helper_test.go", "moved_test.go", "main_test.go"), (True, True)),
        "fees_test.go": (True, False),
        "new_test.go": (False, False),
    }


@pytest.mark.slow
def test_a_new_file_joins_its_package_and_an_untidy_one_is_not_reformatted(repo):
    project = found(repo)

    def fixed(path, before, after):
        return project.toolchain.autofix(project, path, repo.root, Source(before), Source(after)).decode()

    tidy = "\nvar n = json.Valid(nil)\n"
    assert fixed("a.go", "", "package main\nvar n=json.Valid(nil)") == f'package shop\n\nimport "encoding/json"\n{tidy}'
    assert fixed("a_test.go", "", "package a_test\nvar n = shop.Fee(1)").startswith(
        'package shop_test\n\nimport "example.com/shop"\n'
    )
    untidy = "package shop\r\n\r\nvar  n=1\r\n"
    assert fixed("a.go", untidy, f"{untidy}var  m=2\r\n") == f"{untidy}var  m=2\r\n"
