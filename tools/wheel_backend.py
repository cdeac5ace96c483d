"""The wheel's build: the plugin and the command, and then maturin for the module."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / "python/rsinfer/prefix"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    # The module has the plugin's file name, and must not take its place in a checkout's build.
    os.environ.setdefault("CARGO_TARGET_DIR", str(ROOT / "target/wheel"))
    # pip's isolation would hide the virtual environment that the script makes for its downloads.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        subprocess.run([ROOT / "scripts/wheel-prefix.sh", PREFIX], check=True, env=environment)
        name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    finally:
        shutil.rmtree(PREFIX, ignore_errors=True)
    return name
