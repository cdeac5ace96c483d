"""Writes the cases of the `exporters_*` tests. `make test-exporters` sets up and runs it."""

import argparse
from pathlib import Path

import torch

from . import from_rfdetr, from_transformers, from_ultralytics


def main() -> None:
    writers = {
        name: source.write_case
        for source in (from_ultralytics, from_transformers, from_rfdetr)
        for name in source.MODELS
    }
    parser = argparse.ArgumentParser(prog="exporters", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=writers, default=list(writers))
    arguments = parser.parse_args()
    for name in arguments.only:
        folder = arguments.folder.resolve() / name
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(1)
        writers[name](name, folder)
        print(f"wrote {folder}", flush=True)


if __name__ == "__main__":
    main()
