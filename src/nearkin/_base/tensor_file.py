"""The saved format: one safetensors file of plain arrays, described by JSON metadata."""

import json
import os
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .writing import replacing

FORMAT = 2  # 1 had no checksum
Arrays = Mapping[str, NDArray[Any]]
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{code[0].upper()}{8 * int(code[1])}": np.dtype(f"<{code}")
    for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}


def write(path: str | os.PathLike[str], description: dict[str, Any], arrays: Arrays) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    tensors, types = _as_tensors(arrays)
    header = json.dumps({"format": FORMAT, **description, "types": types}, default=np.generic.item)
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, {"nearkin": header, "checksum": _checksum(header, tensors)})
        except SafetensorError as error:
            raise OSError(f"cannot write {os.fspath(path)}: {error}") from None


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    with Path(path).open("rb") as file:  # once: a save may replace the path at any moment
        metadata, entries = _read_contents(file)
        header = json.loads(metadata["nearkin"])
        if header["format"] > FORMAT:
            raise ValueError(f"its format, {header['format']}, needs a newer nearkin")
        tensors = _read_tensors(file, entries)
    is_sealed = header["format"] != 1 or "checksum" in metadata
    if is_sealed and metadata["checksum"] != _checksum(metadata["nearkin"], tensors):
        raise ValueError("it has been damaged or altered: its checksum does not match")
    return header, _from_tensors(tensors, header["types"])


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
