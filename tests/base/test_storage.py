import json
import stat

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse as sp
from reference import skewed

import nearkin as nk


@pytest.fixture
def saved(tmp_path):
    nk.save(nk.ItemKNN(3).fit(skewed(30, 20)), tmp_path / "model.nk")
    return tmp_path / "model.nk"


def test_parameters_text_ids_and_times_come_back(tmp_path):
    times = pd.to_datetime(["2020-01-01", "2021-02-03", "2022-03-04"])
    frame = pd.DataFrame({"user": ["Jörg", "a\0b", "🙂"], "item": [5, 5, 2**60], "time": times})
    nk.save(nk.UserKNN(np.int64(4), "jaccard", shrinkage=np.float32(2)).fit(frame), tmp_path / "m")
    model = nk.load(tmp_path / "m")
    assert (type(model), model.k, model.metric, model.shrinkage) == (nk.UserKNN, 4, "jaccard", 2)
    assert model.ratings_.binary
    pd.testing.assert_frame_equal(model.ratings_.to_frame()[list(frame)], frame, check_dtype=False)


def test_strided_and_fortran_arrays_are_not_scrambled(tmp_path):
    X = np.asfortranarray(skewed(30, 20))[::2]
    model = nk.ItemKNN().fit(X)
    model.ratings_.users = np.arange(30)[::2]
    nk.save(model, tmp_path / "m")
    ratings = nk.load(tmp_path / "m").ratings_
    assert ratings.users.tolist() == list(range(0, 30, 2))
    np.testing.assert_array_equal(ratings.matrix.toarray(), np.nan_to_num(X))


def test_three_million_text_ids(tmp_path):
    users = np.array([f"{user:040d}" for user in range(3_000_000)], object)
    matrix = sp.csr_array(np.ones((len(users), 1)))
    nk.save(
        nk.Popular().fit(nk.Ratings._assemble(matrix, users, np.arange(1), True)), tmp_path / "m"
    )
    assert np.array_equal(nk.load(tmp_path / "m").ratings_.users, users)


def rewrite(path, change):
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["nearkin"])
    arrays = safetensors.numpy.load_file(path)
    change(header, arrays)
    safetensors.numpy.save_file(arrays, path, {"nearkin": json.dumps(header)})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda header, _: header.update(format=2), "needs a newer nearkin"),
        (lambda header, _: header.update(model="load"), "no model 'load'"),
        (lambda header, _: header["facts"]["parameters"].update(k=-1), "k must be"),
        (lambda _, arrays: arrays.pop("items"), "lacks 'items'"),
        (lambda _, arrays: arrays["users"].fill(1), "not sorted"),
        (lambda _, arrays: arrays["similarity.indices"].put(0, 20), "index lies outside"),
        (lambda _, arrays: arrays["ratings.indptr"].put(1, -5), "indptr"),
        (lambda _, arrays: arrays["ratings.indices"].fill(0), "repeated"),
        (lambda _, arrays: arrays["similarity.data"].put(0, np.nan), "finite"),
    ],
)
def test_a_damaged_model_is_refused(saved, change, reason):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=f"cannot load .*model.nk.*{reason}"):
        nk.load(saved)


@pytest.mark.parametrize("keep", [0, 7, 200, -1])
def test_a_truncated_file_is_refused(saved, keep):
    saved.write_bytes(saved.read_bytes()[:keep])
    with pytest.raises(ValueError, match="cannot load"):
        nk.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def run_out_of_space(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("no space left")

    before, model = saved.read_bytes(), nk.load(saved)
    monkeypatch.setattr(safetensors.numpy, "save_file", run_out_of_space)
    with pytest.raises(OSError, match="no space"):
        nk.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_again_keeps_the_permissions(saved):
    saved.chmod(0o640)
    nk.save(nk.load(saved), saved)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o640


def test_mistakes_are_named(saved, tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        nk.save(nk.ItemKNN(), saved)
    with pytest.raises(TypeError, match="not dict"):
        nk.save({}, saved)
    with pytest.raises(FileNotFoundError, match="folder"):
        nk.save(nk.load(saved), tmp_path / "nowhere" / "m")
    with pytest.raises(FileNotFoundError):
        nk.load(tmp_path / "nothing")
