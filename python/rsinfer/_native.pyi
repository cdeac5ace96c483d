from collections.abc import Callable, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, TypeAlias, final

from ._fields import FrameFields, Wanted

__all__ = ["DeviceTensor", "Edit", "Error", "Memory", "Picture", "Pipeline", "read", "start"]

_Settings: TypeAlias = Sequence[tuple[str, bytes]]

class Error(Exception): ...

@final
class Memory:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class DeviceTensor:
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

@final
class Picture:
    @staticmethod
    def on_host(pixels: bytes, sizes: Sequence[int], is_bgr: bool) -> Picture: ...
    @staticmethod
    def on_gpu(array: object, axes: Sequence[int], is_bgr: bool) -> Picture: ...

@final
class Pipeline:
    def __new__(
        cls, models: Sequence[_Settings], listener: Callable[[bool, str], None]
    ) -> Pipeline: ...
    def open(
        self,
        location: str | PathLike[str],
        timeout: timedelta | None,
        wants_pixels: bool,
        after: Sequence[tuple[str, _Settings]],
    ) -> str | None: ...
    def feed(self, pictures: Sequence[Picture]) -> None: ...
    def next(self) -> FrameFields | str | None: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...

@final
class Edit:
    def __new__(cls, info: int, size: Sequence[int] | None) -> Edit: ...
    def frames(self) -> list[FrameFields]: ...
    def commit(self, changes: Sequence[tuple[Sequence[Wanted], Sequence[int]]]) -> None: ...

def read(address: int) -> list[FrameFields]: ...
def start(plugin: PathLike[str]) -> None: ...
