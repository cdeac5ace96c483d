"""Prints the crates that a build links, and the licence texts that come with them.

Arguments go to Cargo, as in --all-features.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

LICENCE_FILES = ("licen", "copying", "copyright", "notice", "unlicense")


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates(options: "list[str]") -> "list[dict[str, Any]]":
    tree = run(
        "cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", *options
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = run("rustc", "--print=host-tuple").strip()
    metadata = run(
        "cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host, *options
    )
    return [
        crate
        for crate in json.loads(metadata)["packages"]
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked
    ]


def main() -> None:
    lines = ["The Rust crates that are compiled into rsinfer", ""]
    users = defaultdict(list)
    for crate in linked_crates(sys.argv[1:]):
        name = f"{crate['name']} {crate['version']}"
        lines.append(f"{name}: {crate['license']}; {crate['repository'] or 'no repository'}")
        for path in sorted(Path(crate["manifest_path"]).parent.iterdir()):
            if path.is_file() and path.name.lower().startswith(LICENCE_FILES):
                users[path.read_bytes().strip()].append(name)
    sys.stdout.buffer.write("\n".join(lines).encode())
    for text, names in users.items():
        rule = "=" * 79
        sys.stdout.buffer.write(f"\n\n{rule}\n{', '.join(names)}\n{rule}\n\n".encode() + text)
    sys.stdout.buffer.write(b"\n")


if __name__ == "__main__":
    main()
