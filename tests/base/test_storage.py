import json
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse as sp
from reference import skewed
from sklearn import decomposition
from sklearn.pipeline import Pipeline, make_pipeline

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


LOANS = pd.DataFrame({"debt": [1, 5, np.nan, 2, 7, 3], "job": ["a", "b", "b", None, "c", "a"]})
BAD = ["no", "yes", "yes", "no", "yes", "no"]


def test_a_nested_pipeline_comes_back(tmp_path):
    inner = Pipeline([("prepare", nk.Preprocessor()), ("skip", "passthrough"), ("pca", nk.PCA(2))])
    model = Pipeline([("inner", inner), ("none", None), ("knn", nk.KNeighborsClassifier(3))])
    nk.save(model.set_output(transform="pandas").fit(LOANS, BAD), tmp_path / "m")
    again = nk.load(tmp_path / "m")
    assert repr(again) == repr(model)
    pd.testing.assert_frame_equal(again[0].transform(LOANS), model[0].transform(LOANS))
    np.testing.assert_array_equal(again.predict_proba(LOANS), model.predict_proba(LOANS))


def test_a_foreign_step_is_named_before_anything_is_written(tmp_path):
    model = Pipeline([("inner", make_pipeline(nk.Preprocessor(), decomposition.PCA()))]).fit(LOANS)
    with pytest.raises(TypeError, match=r"not PCA from sklearn \(the step 'inner__pca'\)"):
        nk.save(model, tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda header, _: header["facts"]["steps"][0][1].update(model="eval"), "no model 'eval'"),
        (lambda _, arrays: arrays["0/kept"].put(1, 2), "rising positions"),
        (lambda _, arrays: arrays["0/groups.1"].put(0, 9), "do not fit their labels"),
        (lambda _, arrays: arrays["0/edges.0"].put(0, 99), "not in order"),
        (lambda _, arrays: arrays["0/scale_"].fill(0), "scales are damaged"),
    ],
)
def test_a_damaged_pipeline_is_refused(tmp_path, change, reason):
    nk.save(make_pipeline(nk.Preprocessor(bins=2)).fit(LOANS), tmp_path / "m")
    rewrite(tmp_path / "m", change)
    with pytest.raises(ValueError, match=f"cannot load .*{reason}"):
        nk.load(tmp_path / "m")


def test_a_file_without_output_settings_loads(tmp_path):
    nk.save(nk.PCA(1).fit([[0], [2]]), tmp_path / "m")
    rewrite(tmp_path / "m", lambda header, _: header["facts"].pop("output"))
    assert nk.load(tmp_path / "m").transform([[3]]).tolist() == [[2]]


def test_a_recommender_is_saved_without_scikit_learn(saved):
    code = "import sys, nearkin as nk; p = sys.argv[1]; nk.save(nk.load(p), p); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, check=True)
    assert b"sklearn" not in run.stdout
