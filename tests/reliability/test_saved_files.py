"""The files that earlier releases saved still load, and no damaged one does."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from reliability.saved.write import CASES, answers

import nearkin as nk
from nearkin._base.storage import Saveable
from nearkin._base.tensor_file import FORMAT

FOLDER = Path(__file__).with_name("saved")
KEPT = sorted(FOLDER.glob("format-*/*.nk"))
CURRENT = sorted(FOLDER.glob(f"format-{FORMAT}/*.nk"))


def each(paths):
    return pytest.mark.parametrize("kept", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


@pytest.fixture
def copy(kept, tmp_path):
    (path := tmp_path / "model.nk").write_bytes(kept.read_bytes())
    return path


def assert_answers(model, kept):
    found, expected = answers(model), json.loads(kept.with_suffix(".json").read_text())
    assert expected
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-6, err_msg=name)
        else:
            assert found[name] == values, name


def assert_refused(path, reason=""):
    with pytest.raises(ValueError, match=f"cannot load .*model.nk as a nearkin model: .*{reason}"):
        nk.load(path)


def test_every_type_of_model_has_a_file():
    public = (getattr(nk, name) for name in nk.__all__)
    types = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Saveable)}
    missing = types - {type(nk.load(path)) for path in CURRENT}
    assert not missing, "add a case to saved/write.py, and run it"
    assert {path.stem for path in CURRENT} == set(CASES)


@each(KEPT)
@pytest.mark.usefixtures("backend")
def test_a_kept_file_gives_its_answers_and_can_be_saved_again(kept, tmp_path):
    assert_answers(model := nk.load(kept), kept)
    nk.save(model, tmp_path / "again.nk")
    assert_answers(nk.load(tmp_path / "again.nk"), kept)


@each(KEPT)
def test_a_file_of_another_length_is_refused(copy):
    size = copy.stat().st_size
    for length in [size + 8, size + 1, *range(size - 1, 9, -37), *range(9, -1, -1)]:
        os.truncate(copy, length)
        assert_refused(copy, "cut short")


@each(CURRENT)
def test_a_flipped_bit_is_refused(copy, kept):
    """In every byte of one file, and in every eleventh of the others."""
    content = copy.read_bytes()
    with copy.open("r+b", buffering=0) as file:
        for place in range(0, len(content), 1 if kept.stem == "item-knn-text" else 11):
            os.pwrite(file.fileno(), bytes([content[place] ^ 1 << place % 8]), place)
            assert_refused(copy)
            os.pwrite(file.fileno(), content[place : place + 1], place)
    assert_answers(nk.load(copy), kept)


@each(CURRENT)
def test_a_change_to_any_array_is_refused(copy):
    with safetensors.safe_open(copy, "numpy") as file:
        metadata = file.metadata()
    arrays = safetensors.numpy.load_file(copy)
    for name, array in arrays.items():
        if array.size:
            altered = array.copy()
            altered.reshape(-1).view(np.uint8)[-1] ^= 1
            copy.write_bytes(safetensors.numpy.save(arrays | {name: altered}, metadata))
            assert_refused(copy, "checksum does not match")


@each(CURRENT)
def test_a_newer_format_is_refused(copy):
    now, later = (rb"format\": %d" % number for number in (FORMAT, FORMAT + 1))
    copy.write_bytes(copy.read_bytes().replace(now, later))
    assert_refused(copy, f"its format, {FORMAT + 1}, needs a newer nearkin")


@each(CURRENT)
@pytest.mark.parametrize("failure", [OSError("no space left"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_the_old_file(copy, kept, failure, monkeypatch):
    def write_half(tensors, path, metadata):
        path.write_bytes(b"half")
        raise failure

    monkeypatch.setattr(safetensors.numpy, "save_file", write_half)
    with pytest.raises(type(failure)):
        nk.save(nk.load(copy), copy)
    assert copy.read_bytes() == kept.read_bytes()
    assert list(copy.parent.iterdir()) == [copy]
