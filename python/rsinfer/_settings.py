"""Keywords as the elements' properties."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]
Value: TypeAlias = FilePath | bool | int | float | Sequence[str | int | float] | None
Settings: TypeAlias = list[tuple[str, bytes]]

# What stands between the items of a list. For other properties it is a semicolon.
SEPARATORS = {"mean": ",", "std": ",", "size": "x", "infer-on-class-ids": ":", "keys": " "}
CONFIG_SUFFIXES = (".txt", ".ini", ".cfg", ".conf", ".yml", ".yaml")


def of_element(properties: Mapping[str, Value]) -> Settings:
    named = {name.replace("_", "-"): value for name, value in properties.items()}
    return [(name, _text(name, value)) for name, value in named.items() if value is not None]


def of_model(file: FilePath, properties: Mapping[str, Value]) -> Settings:
    is_config = os.fspath(file).lower().endswith(CONFIG_SUFFIXES)
    name = "config_file_path" if is_config else "model"
    if name in properties:
        raise TypeError(f"{name} is the first argument already")
    return of_element({name: file, **properties})


def _text(name: str, value: Value) -> bytes:
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    if not hasattr(value, "__len__"):
        return str(value).lower().encode()
    if isinstance(value, Mapping):
        raise TypeError(f"{name} takes text as in gst-launch-1.0, or a list, not a dictionary")
    if name == "labels":
        raise TypeError("labels names a file, with a class on each line")
    items: Sequence[object] = value  # type: ignore[assignment]
    return SEPARATORS.get(name, ";").join(str(item) for item in items).encode()
