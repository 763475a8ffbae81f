"""Compiling a draft, in the sandbox and with no shell escape. Nothing is written beside the user's files."""

import re
import shutil
from pathlib import Path

import platformdirs

from loopdev import leaks
from loopdev.ledger.draft import Draft
from loopdev.settings import Settings
from loopdev.workspace import process, sandbox
from loopdev.workspace.sandbox import Sandbox
from loopdev.workspace.scratch import scratch_folder

SECONDS = 300
_TREES = ("TEXMFROOT", "TEXMFSYSVAR", "TEXMFSYSCONFIG", "TEXMFLOCAL", "TEXMFHOME")
_ERROR = re.compile(r"(?m)^(?:!|error:|\S[^:\n]*\.\w+:\d+:) .*(?:\n.*){0,4}")


def program() -> str | None:
    return next((name for name in ("latexmk", "tectonic") if shutil.which(name)), None)


def has(name: str) -> bool:
    """Whether the TeX installation has that file."""
    return bool(_kpsewhich("--", name))


def problem(folder: Path, draft: Draft, settings: Settings) -> str:
    """Why it does not compile, or nothing."""
    whole = "".join(piece.text for piece in draft.pieces)
    ups = max((len(each) // 3 for each in re.findall(r"(?:\.\./)+", whole)), default=0)
    main = folder / draft.main
    top = min(folder, main.parents[min(ups, len(main.parents) - 1)], key=lambda path: len(path.parts))
    with scratch_folder() as scratch:
        copy, out = scratch / "copy", scratch / "out"
        for file in draft.encodings:
            _place(top, copy, (folder / file).relative_to(top), draft.to_bytes(file))
            (out / file).parent.mkdir(parents=True, exist_ok=True)  # \include writes an .aux for each
        for name in re.findall(r"\\include\{([\w/ -]+)/", whole):
            (out / name.lstrip("/")).mkdir(parents=True, exist_ok=True)
        start = copy / main.relative_to(top)
        if "\\documentclass" not in whole:
            start = _wrapped(start)
        trees = {name: path for name in _TREES if (path := _kpsewhich(f"-var-value={name}")).startswith("/")}
        cache = platformdirs.user_cache_path("Tectonic")
        readable = (top, cache, *map(Path, trees.values()), *sandbox.programs())
        box = Sandbox(sandbox.required(settings), readable, (), settings.memory_mb)
        env = {"TEXMFHOME": trees.get("TEXMFHOME", ""), "TECTONIC_CACHE_DIR": str(cache), "max_print_line": "300"}
        done = box.run(_command(start.name, out, whole), start.parent, scratch, timeout=SECONDS, env=env)
        made = any(start.with_suffix(suffix).name == each.name for each in out.iterdir() for suffix in (".pdf", ".xdv"))
    error = _ERROR.search((done.stdout + done.stderr).decode(errors="replace"))
    # latexmk 4.79 fails a sound document for the bibliography that it was told not to make.
    if done.code == 0 or (made and not error and not done.stopped):
        return ""
    return leaks.redact(" ".join((error[0] if error else done.tail[-400:]).split()).replace(str(scratch), "")[:400])


def _command(file: str, out: Path, text: str) -> list[str]:
    """A latexmkrc is Perl, so none is read. The keys are checked apart, so BibTeX is not needed."""
    if program() == "tectonic":
        return ["tectonic", "--untrusted", "--only-cached", "--pass", "tex", "--outdir", str(out), f"./{file}"]
    engine = (
        "-pdfxe" if re.search(r"(?im)^[^%\n]*\{(?:fontspec|xeCJK|polyglossia)\}|program\s*=\s*xe", text) else "-pdf"
    )
    quiet = ("-interaction=nonstopmode", "-halt-on-error", "-file-line-error")
    return ["latexmk", "-norc", engine, "-bibtex-", "-no-shell-escape", *quiet, f"-outdir={out}", f"./{file}"]


def _place(top: Path, copy: Path, file: Path, data: bytes) -> None:
    """Write `file` in `copy`, where links stand for all else that is in the folders on the way to it."""
    for folder in reversed(file.parents):
        if (copy / folder).is_symlink():
            (copy / folder).unlink()
        if not (copy / folder).exists():
            (copy / folder).mkdir()
            for entry in (top / folder).glob("[!.]*"):
                if entry.suffix != ".aux":
                    (copy / folder / entry.name).symlink_to(entry)
    (copy / file).unlink(missing_ok=True)
    (copy / file).write_bytes(data)


def _wrapped(fragment: Path) -> Path:
    """A section on its own is tried in a plain document."""
    wrapper = fragment.with_name("loopdev-wrapper.tex")
    wrapper.unlink(missing_ok=True)
    packages = "\\usepackage{amsmath,amssymb,graphicx,url,natbib}"
    wrapper.write_text(
        f"\\documentclass{{report}}{packages}\\begin{{document}}\\input{{{fragment.name}}}\\end{{document}}\n"
    )
    return wrapper


def _kpsewhich(*args: str) -> str:
    return process.run(["kpsewhich", *args], Path("/"), timeout=30).stdout.decode(errors="replace").strip()
