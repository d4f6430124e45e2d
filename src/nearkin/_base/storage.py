"""Saving and loading: models, and pipelines of them, as a description and plain arrays."""

import importlib
import os
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from . import tensor_file
from .tensor_file import Arrays as Arrays

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

Source = dict[str, Any]  # how the file that a command fitted on was written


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
    save_with(model, path, {})


def save_with(model: "Saveable | Pipeline", path: str | os.PathLike[str], source: Source) -> None:
    _refuse_foreign(model)
    description, arrays = _take_apart(model)
    tensor_file.write(path, description | ({"source": source} if source else {}), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. Loading runs no code from the file."""
    return load_with_source(path)[0]


def load_with_source(path: str | os.PathLike[str]) -> tuple[Any, Source]:
    if Path(path).is_dir():
        raise IsADirectoryError(f"{os.fspath(path)} is a folder, not a saved model")
    try:
        description, arrays = tensor_file.read(path)
        return _put_together(description, arrays), dict(description.get("source", {}))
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
