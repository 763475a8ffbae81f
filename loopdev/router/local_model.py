"""Getting a local model where there is none: Ollama from conda-forge, and weights from Hugging Face."""

import asyncio
import logging
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from loopdev.errors import BadInput
from loopdev.workspace import process

log = logging.getLogger(__name__)

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_SIZES = {DEFAULT: "3.4 GB"}


def home() -> Path:
    return platformdirs.user_data_path("loopdev") / "ollama"


@contextmanager
def private_server() -> Iterator[str]:
    """An Ollama of our own on a free loopback port, with its own models, for the length of the block."""
    program = _program()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{free.getsockname()[1]}"
    home().mkdir(parents=True, exist_ok=True)
    # NOPRUNE: another server may be importing into the same folder.
    env = {**os.environ, "HOME": str(home()), "OLLAMA_HOST": host, "OLLAMA_MODELS": str(home() / "models")}
    env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
    with (
        (home() / "server.log").open("wb") as out,
        process.started([program, "serve"], home(), env, None, out, out) as child,
    ):
        deadline = time.monotonic() + 60
        while not _listens(host):
            if child.poll() is not None or time.monotonic() > deadline:
                raise BadInput(f"Ollama did not start. Its log is {home() / 'server.log'}")
            time.sleep(0.1)
        yield host


def import_model(repository: str, host: str | None = None) -> str:
    """Quantize a Hugging Face model's safetensors into the Ollama at `host`, once. Returns its tag there."""
    import httpx
    import ollama
    from huggingface_hub import snapshot_download

    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise BadInput(f"{repository!r} is not a model's name on Hugging Face. Write it like hf:{DEFAULT}")
    client, tag = ollama.Client(host), f"loopdev-{repository.replace('/', '-').lower()}"[:80] + ":q4"
    if any(model.model == tag for model in client.list().models):
        return tag
    log.warning(
        "Downloading %s (%s) from Hugging Face into its cache.", repository, _SIZES.get(repository, "its safetensors")
    )
    try:
        folder = snapshot_download(
            repository, allow_patterns=["*.safetensors", "*.json", "*.model"], ignore_patterns=["*/*"]
        )
    except Exception as error:  # the hub's errors share no base class
        raise BadInput(
            f"cannot download {repository}: {str(error).splitlines()[0]} Check its name and your network."
        ) from None
    log.warning("Importing it into Ollama. This happens once, and takes a few minutes on a CPU.")
    try:
        files = {file.name: client.create_blob(file) for file in Path(str(folder)).iterdir() if file.is_file()}
        client.create(tag, files=files, quantize="q4_K_M")
    except (ollama.ResponseError, httpx.HTTPError) as error:
        raise BadInput(
            f"Ollama cannot import {repository}: {error}. Choose a chat model with safetensors weights."
        ) from None
    return tag


def _program() -> str:
    prefix = home() / "program"
    if found := shutil.which("ollama") or shutil.which("ollama", path=prefix / "bin"):
        return found
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"], ["ollama >=0.24"], virtual_packages=rattler.VirtualPackage.detect()
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        log.warning("Downloading Ollama (%.0f MB) from conda-forge into %s.", megabytes, prefix)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # nor do rattler's
        raise BadInput(f"cannot get Ollama from conda-forge: {error}. Install it from https://ollama.com") from None
    return str(prefix / "bin" / "ollama")


def _listens(host: str) -> bool:
    address, _, port = host.partition(":")
    with suppress(OSError), socket.create_connection((address, int(port)), timeout=1):
        return True
    return False
