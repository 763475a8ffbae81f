"""Getting local models: from Ollama's library, or as weights from Hugging Face."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loopdev.errors import BadInput

log = logging.getLogger(__name__)

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_SIZES = {DEFAULT: "3.4 GB"}


@dataclass(frozen=True)
class Download:
    tag: str
    gigabytes: float


# By the least memory, in GB, that leaves room for the weights, the window and the project's tests. They load in turn.
_BY_MEMORY = {
    12: (Download("qwen3.5:9b", 7), Download("ornith:9b", 6)),
    8: (Download("qwen2.5-coder:7b", 5),),
    5: (Download("qwen2.5-coder:3b", 2),),
    0: (Download("qwen2.5-coder:1.5b", 1),),
}


def memory() -> float:
    import psutil

    return psutil.virtual_memory().total / 1e9


def fitting() -> tuple[Download, ...]:
    return next(models for least, models in _BY_MEMORY.items() if memory() >= least)


def pull(tag: str) -> Iterator[tuple[int, int]]:
    """Bytes done and bytes in all, as they come. Nothing, for a model that is installed."""
    import httpx
    import ollama

    client, layers = ollama.Client(timeout=600), dict[str, tuple[int, int]]()
    try:
        if any(model.model in (tag, f"{tag}:latest") for model in client.list().models):
            return
        for news in client.pull(tag, stream=True):
            if news.status == "success":
                return
            if news.digest and news.total:
                layers[news.digest] = news.completed or 0, news.total
                yield sum(done for done, _ in layers.values()), sum(total for _, total in layers.values())
        cause = "the download stopped before its end"
    except (ollama.ResponseError, httpx.HTTPError, ConnectionError) as error:
        cause = str(getattr(error, "error", error))
    raise BadInput(f"Ollama cannot pull {tag}: {cause}. To go on from where it stopped, give the same command again.")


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
