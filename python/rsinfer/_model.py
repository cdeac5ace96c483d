"""Runs the element on pictures and videos."""

import contextlib
import functools
import itertools
import logging
import os
import threading
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Protocol, overload

from . import _pictures, _settings
from ._native import Error, Picture, Pipeline
from ._pictures import Layout, Order
from ._results import Results
from ._settings import FilePath, Settings, Value

TIMEOUT = 15.0
# Each array is copied, so a long batch goes in pieces of this many.
MOST_AT_ONCE = 256


class Array(Protocol):
    """One of NumPy, PyTorch, CuPy or JAX."""

    @property
    def shape(self) -> Sequence[int]: ...


class BadInputError(Error):
    """The input has failed, and the pipeline can take another."""


def _tell(is_warning: bool, text: str) -> None:
    if is_warning:
        warnings.warn(text, RuntimeWarning, stacklevel=2)
    else:
        logging.getLogger("rsinfer").info("%s", text)


@functools.cache
def _home_process() -> int:
    """The one that loaded the first model."""
    return os.getpid()


def _require_no_fork() -> None:
    if _home_process() != os.getpid():
        raise Error(
            "the threads of a model and of CUDA do not survive a fork. Start processes with "
            'multiprocessing.get_context("spawn"), or before the first model is loaded'
        )


def _load(models: list[Settings]) -> "Model":
    model = object.__new__(Model)
    model._start(models)
    return model


class Model:
    """An ONNX or engine file, or an nvinfer config. The keywords are the element's properties."""

    def __init__(self, file: FilePath, /, **properties: Value) -> None:
        self._start([_settings.of_model(file, properties)])

    def _start(self, models: list[Settings]) -> None:
        _require_no_fork()
        self._models = models
        self._turn = threading.Lock()
        self._idle = [Pipeline(models, _tell)]

    def then(self, file: FilePath, /, **properties: Value) -> "Model":
        """A cascade of this model and one that works on its objects."""
        # A second copy of this model would only take memory. It loads again if it is used.
        self.close()
        return _load([*self._models, _settings.of_model(file, properties)])

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads it again from the same settings."""
        return _load, (self._models,)

    def close(self) -> None:
        """Frees the model's memory now. A later call would load it again."""
        with contextlib.suppress(IndexError):
            self._idle.pop().close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _borrow(self) -> Iterator[Pipeline]:
        """The loaded pipeline, or another one while a stream has that."""
        _require_no_fork()
        try:
            pipeline = self._idle.pop()
        except IndexError:
            pipeline = Pipeline(self._models, _tell)
        is_sound = False
        try:
            yield pipeline
            is_sound = True
        except (BadInputError, GeneratorExit):
            is_sound = True
            raise
        finally:
            if is_sound and not self._idle:
                self._idle.append(pipeline)
            else:
                pipeline.close()

    @overload
    def __call__(
        self,
        pictures: list[Any] | tuple[Any, ...],
        /,
        *,
        order: Order = "rgb",
        layout: Layout | None = None,
    ) -> list[Results]: ...

    @overload
    def __call__(
        self, picture: FilePath | Array, /, *, order: Order = "rgb", layout: Layout | None = None
    ) -> Results: ...

    def __call__(
        self, pictures: Any, /, *, order: Order = "rgb", layout: Layout | None = None
    ) -> Results | list[Results]:
        """The results of a picture, or a list of them for a list or an array of four dimensions.

        A picture is a path, or an array of uint8 whose colours are in `order`.
        """
        if not _pictures.is_batch(pictures):
            return self([pictures], order=order, layout=layout)[0]
        results = []
        for are_files, group in itertools.groupby(pictures, _is_file):
            if are_files:
                results += [self._read(file) for file in group]
                continue
            arrays = (_pictures.picture(array, order, layout) for array in group)
            while some := list(itertools.islice(arrays, MOST_AT_ONCE)):
                results += self._infer(some)
        return results

    def _infer(self, pictures: list[Picture]) -> list[Results]:
        with self._turn, self._borrow() as pipeline:
            pipeline.feed(pictures)
            results = list(_frames(pipeline))
        if len(results) != len(pictures):
            raise Error("a picture was dropped. Remove stabilize-buffer-count from the config")
        return results

    def _read(self, file: FilePath) -> Results:
        with self._turn, contextlib.closing(stream(file, self)) as frames:
            first = list(itertools.islice(frames, 2))
        if len(first) > 1:
            raise Error(f"{os.fspath(file)} has several frames. Use rsinfer.stream() for a video")
        return first[0]


def _is_file(picture: object) -> bool:
    return isinstance(picture, str | os.PathLike)


def _frames(pipeline: Pipeline) -> Iterator[Results]:
    while (step := pipeline.next()) is not None:
        if isinstance(step, str):
            raise BadInputError(step)
        # A view would hold the element's memory, and enough of them would stop it.
        yield Results(step, copy=True)


def stream(
    location: FilePath,
    model: Model,
    *,
    pixels: bool = False,
    track: bool | Mapping[str, Value] = False,
    count: Mapping[str, Value] | None = None,
    timeout: float | None = TIMEOUT,
) -> Generator[Results, None, None]:
    """The results of each frame of a file or an address, such as a camera's `rtsp://`.

    With `pixels`, each has its RGB `image`. `track` and `count` are the properties of
    `rsinfertrack` and `rsinferzones`. A source that is silent for `timeout` seconds is an error.
    """
    if not isinstance(model, Model):
        raise TypeError('the second argument is a Model, as in stream(video, Model("yolo.onnx"))')
    after = []
    if track is not False or count is not None:
        after.append(
            ("rsinfertrack", _settings.of_element({} if isinstance(track, bool) else track))
        )
    if count is not None:
        after.append(("rsinferzones", _settings.of_element(count)))
    patience = timedelta(seconds=timeout) if timeout else None
    with model._borrow() as pipeline:
        if (refusal := pipeline.open(location, patience, pixels, after)) is not None:
            raise BadInputError(refusal)
        number = -1
        try:
            for number, frame in enumerate(_frames(pipeline)):
                frame.number = number
                yield frame
        except GeneratorExit:
            _finish(pipeline)
            raise
        if number < 0:
            raise BadInputError("no frame came from the input")


def _finish(pipeline: Pipeline) -> None:
    """Stops the source, and waits for the frames that are on their way."""
    pipeline.stop()
    while isinstance(pipeline.next(), dict):
        pass
