"""The plugin and the command that the wheel brings, laid out as `make install` does."""

import os
import sys
from pathlib import Path
from typing import NoReturn

PREFIX = Path(__file__).resolve().parent / "prefix"
PLUGIN = PREFIX / "lib/gstreamer-1.0/libgstrsinfer.so"


def run_command() -> NoReturn:
    os.execv(PREFIX / "bin/rsinfer", sys.argv)
