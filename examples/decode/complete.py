"""Continues a text with a model from the hub, and prints it as it comes. Needs huggingface_hub and tokenizers 1.x."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

DEV = Path(__file__).resolve().parents[2] / "dev"


def tokens_of(printed: IO[str]) -> Iterator[int]:
    """A comma or the end of the line follows each token at once."""
    digits = ""
    while letter := printed.read(1):
        if letter.isdigit():
            digits += letter
        elif digits:
            yield int(digits)
            digits = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder")
    parser.add_argument("prompt")
    parser.add_argument("--count", type=int, default=32, help="the most new tokens")
    args = parser.parse_args()

    folder = args.model
    try:
        if not Path(folder).is_dir():
            folder = snapshot_download(folder, allow_patterns=["*.json", "*.safetensors"], ignore_patterns=["*/*"])
        tokenizer = Tokenizer.from_file(Path(folder) / "tokenizer.json")
        tokenizer.truncation = tokenizer.padding = None
        compiled = tokenizer.compile()
    except (OSError, ValueError) as error:
        parser.error(f"cannot load {args.model}: {error}")
    prompt = list(compiled.encode(args.prompt).ids)
    if not prompt:
        parser.error("the prompt has no token")

    command = [str(DEV), "run", "decode", folder, "--tokens", ",".join(map(str, prompt)), "--count", str(args.count)]
    text = compiled.decode_stream(prompt, skip_special_tokens=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as decoder:
        assert decoder.stdout is not None
        for token in tokens_of(decoder.stdout):
            print(text.step(token) or "", end="", flush=True)
    print()
    sys.exit(decoder.returncode)


if __name__ == "__main__":
    main()
