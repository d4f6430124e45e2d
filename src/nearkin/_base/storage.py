"""Saved models: one safetensors file of plain arrays, described by JSON metadata."""

import importlib
import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

FORMAT = 2  # 1 had no checksum
Arrays = Mapping[str, NDArray[Any]]
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{code[0].upper()}{8 * int(code[1])}": np.dtype(f"<{code}")
    for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}


class Saveable(ABC):
    """A model that `save` and `load` know: JSON facts, and arrays of numbers, times or text."""

    @abstractmethod
    def _to_saved(self) -> tuple[dict[str, Any], Arrays]: ...

    @classmethod
    @abstractmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        """The model again. A checksum can be forged, so this checks all that a kernel trusts."""

    def _snapshot(self) -> Self:
        """The model as it is now. A fit on another thread replaces the state and leaves this be."""
        model = object.__new__(type(self))
        model.__dict__ = self.__dict__
        return model


def save(model: "Saveable | Pipeline", path: str | os.PathLike[str]) -> None:
    """Write a fitted model, or a pipeline of them, to one file.

    If that fails, an older file at `path` stays whole.
    """
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    _refuse_foreign(model)
    description, arrays = _take_apart(model)
    tensors, types = _as_tensors(arrays)
    header = json.dumps({"format": FORMAT, **description, "types": types}, default=np.generic.item)
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, {"nearkin": header, "checksum": _checksum(header, tensors)})
        except SafetensorError as error:
            raise OSError(f"cannot write {os.fspath(path)}: {error}") from None


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Loading runs no code from the file."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{os.fspath(path)} is a folder, not a saved model")
    try:
        with Path(path).open("rb") as file:  # once: a save may replace the path at any moment
            metadata, entries = _read_contents(file)
            header = json.loads(metadata["nearkin"])
            if header["format"] > FORMAT:
                raise ValueError(f"its format, {header['format']}, needs a newer nearkin")
            tensors = _read_tensors(file, entries)
        is_sealed = header["format"] != 1 or "checksum" in metadata
        if is_sealed and metadata["checksum"] != _checksum(metadata["nearkin"], tensors):
            raise ValueError("it has been damaged or altered: its checksum does not match")
        return _put_together(header, _from_tensors(tensors, header["types"]))
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot load {os.fspath(path)} as a nearkin model: {reason}") from error


def _checksum(header: str, tensors: Arrays) -> str:
    """Of all that a file says, in whatever order safetensors lays it out."""
    from xxhash import xxh3_64

    digest = xxh3_64(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.str, tensor.shape]).encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def _read_contents(file: BinaryIO) -> tuple[dict[str, str], dict[str, Any]]:
    """What opens a safetensors file: its metadata, and the type, shape and place of each array."""
    length = int.from_bytes(file.read(8), "little")
    if 8 + length > os.fstat(file.fileno()).st_size:
        raise ValueError("it is another kind of file, or has been cut short")
    try:
        entries = json.loads(file.read(length).decode())
        return entries.pop("__metadata__"), entries
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError("it is another kind of file, or its header is damaged") from None


def _read_tensors(file: BinaryIO, entries: dict[str, Any]) -> Arrays:
    """Views of one read of the rest of the file. The copies of safetensors take far longer."""
    content = np.fromfile(file, np.uint8)
    spans = sorted(entry["data_offsets"] for entry in entries.values())
    if [0, *(end for _, end in spans)] != [*(begin for begin, _ in spans), len(content)]:
        raise ValueError("it has been cut short or altered: its arrays do not fit its size")
    tensors = {}
    for name, entry in entries.items():
        tensor = content[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]])
        tensors[name] = np.require(tensor.reshape(entry["shape"]), requirements="A")
    return tensors


def _as_tensors(arrays: Arrays) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """The arrays as a file holds them, and the types of those that safetensors has none for."""
    tensors: dict[str, NDArray[Any]] = {}
    types = {}
    for name, array in arrays.items():
        if array.dtype.kind in "OTU":
            types[name] = "fixed text" if array.dtype.kind == "U" else "text"
            tensors[name], tensors[f"{name}.lengths"] = _pack_text(array)
        elif array.dtype.kind in "mM":
            types[name] = array.dtype.name
            tensors[name] = array.astype("<i8", order="C")
        elif (dtype := array.dtype.newbyteorder("<")) in _DTYPES.values():
            tensors[name] = np.asarray(array, dtype, order="C")  # safetensors ignores strides
        else:
            raise TypeError(f"save cannot hold {name} of the type {array.dtype}; pickle can")
    return tensors, types


def _from_tensors(tensors: Arrays, types: dict[str, str]) -> Arrays:
    arrays = dict(tensors)
    for name, kind in types.items():
        if kind in ("text", "fixed text"):
            text = _unpack_text(arrays[name], arrays.pop(f"{name}.lengths"))
            arrays[name] = text if kind == "text" else text.astype(str)
        else:
            arrays[name] = arrays[name].view(kind)
    return arrays


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file beside `path`, which takes its place only once it is written in full."""
    check_writable(Path(path))
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)} is not a regular file")
    draft = target.with_name(f".nearkin-{os.urandom(8).hex()}")
    try:
        draft.touch(exist_ok=False)
        mode = (target if target.exists() else draft).stat().st_mode
        draft.chmod(0o600)
        yield draft
        with draft.open("r+b") as file:  # Windows flushes only what is open for writing
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_pipeline(model: object) -> bool:
    module = sys.modules.get("sklearn.pipeline")  # whoever holds a pipeline has imported it
    return module is not None and type(model) is module.Pipeline


def _is_skipped(step: object) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _refuse_foreign(model: Any, steps: tuple[str, ...] = ()) -> None:
    kind = type(model)
    if _is_pipeline(model):
        for name, step in model.steps:
            if not _is_skipped(step):
                _refuse_foreign(step, (*steps, name))
    elif _model_class(kind.__name__) is not kind:
        package = kind.__module__.partition(".")[0]  # scikit-learn has namesakes of our models
        origin = "" if package == "builtins" else f" from {package}"
        place = f" (the step {'__'.join(steps)!r})" if steps else ""
        raise TypeError(
            f"save takes nearkin's models and pipelines of them, not {kind.__name__}{origin}"
            f"{place}; pickle takes any object"
        )


def _take_apart(model: Any) -> tuple[dict[str, Any], Arrays]:
    """The arrays of a pipeline's step have its position and a slash before their names."""
    if not _is_pipeline(model):
        facts, own = model._snapshot()._to_saved()
        return {"model": type(model).__name__, "facts": facts}, own
    steps = []
    arrays: dict[str, NDArray[Any]] = {}
    for place, (name, step) in enumerate(model.steps):
        description, own = (step, {}) if _is_skipped(step) else _take_apart(step)
        steps.append([name, description])
        arrays |= {f"{place}/{key}": array for key, array in own.items()}
    facts = {"steps": steps, "transform_input": model.transform_input, "verbose": model.verbose}
    return {"model": "Pipeline", "facts": facts}, arrays


def _put_together(description: dict[str, Any], arrays: Arrays) -> Any:
    kind, facts = description["model"], description["facts"]
    if kind != "Pipeline":
        if (model_class := _model_class(kind)) is None:
            raise ValueError(f"this nearkin has no model {kind!r}")
        return model_class._from_saved(facts, arrays)
    from sklearn.pipeline import Pipeline

    steps = []
    for place, (name, step) in enumerate(facts["steps"]):
        prefix = f"{place}/"
        own = {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
        steps.append((name, step if _is_skipped(step) else _put_together(step, own)))
    return Pipeline(steps, transform_input=facts["transform_input"], verbose=facts["verbose"])


def _model_class(name: str) -> type[Saveable] | None:
    package = importlib.import_module("nearkin")
    found = getattr(package, name) if name in package.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Saveable) else None


def _pack_text(texts: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    flat = texts.ravel()
    joined = "".join(flat).encode("utf-8", "surrogatepass")
    lengths = np.fromiter(map(len, flat), np.int64, texts.size)
    return np.frombuffer(joined, np.uint8), lengths.reshape(texts.shape)


def _unpack_text(packed: NDArray[np.uint8], lengths: NDArray[np.int64]) -> NDArray[Any]:
    joined, edges = (
        packed.tobytes().decode("utf-8", "surrogatepass"),
        np.append(0, np.cumsum(lengths)),
    )
    if edges[-1] != len(joined) or np.any(lengths < 0):
        raise ValueError("its text does not fit its lengths")
    if joined.isascii() and "\0" not in joined:  # one split is three times as fast as slicing
        texts: Iterable[str] = np.insert(packed, edges[1:], 0).tobytes().decode().split("\0")
    else:
        texts = (joined[begin:end] for begin, end in pairwise(edges.tolist()))
    return np.fromiter(texts, object, lengths.size).reshape(lengths.shape)
