"""Runs the command and pipelines, and reads their lines of JSON."""

import json
import subprocess
from pathlib import Path
from typing import Any

Line = dict[str, Any]


def line_of(*words: str | Path) -> Line:
    """The one line that a program prints for one picture."""
    done = subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8")
    line: Line = json.loads(done.stdout)
    return line


def run(model: Path, picture: Path, *options: str) -> Line:
    usual = ["--backend", "cpu", "--quiet", "--json", "-"]
    return line_of("rsinfer", "run", *usual, "--model", model, picture, *options)
