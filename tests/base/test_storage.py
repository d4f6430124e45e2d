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
from nearkin._base import tensor_file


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
    nk.save(nk.Popular().fit(nk.Ratings._of((matrix, users, np.arange(1), True))), tmp_path / "m")
    assert np.array_equal(nk.load(tmp_path / "m").ratings_.users, users)


ARRAYS = [
    *(np.array([0, 1, 100, 7, 0, 3], code) for code in "?bhiqBHIQefd"),
    np.array([1.5, np.nan, -np.inf, 4, 5, 6], ">f8"),
    np.array([1, 2, "NaT", 4, 5, 6], "m8[s]"),
    np.array(["2020-01-01", "NaT", "1900-02-03", "2001", "2002", "2003"], "M8[us]"),
    np.array(["a", "", "Jörg", "a\0b", "🙂", "\ud800"], object),
    np.array(["a", "", "ab", "c", "d", "e"]),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: array.dtype.str)
def test_arrays_of_every_type_and_shape_come_back(tmp_path, array):
    table = array.reshape(2, 3)
    forms = [array, array[::-2], array[:0], array[2:3].reshape(()), table.T, table[:, :0]]
    model = nk.PCA(1).fit([[0], [2]])
    vars(model).update({f"form{place}_": form for place, form in enumerate(forms)})
    nk.save(model, tmp_path / "m")
    again = nk.load(tmp_path / "m")
    for place, form in enumerate(forms):
        found = getattr(again, f"form{place}_")
        kind = str if form.dtype.kind == "U" else form.dtype.newbyteorder("=")
        expected = np.array(form.tolist(), str).reshape(form.shape) if kind is str else form
        np.testing.assert_array_equal(found, expected.astype(kind), strict=True)
        assert found.flags.aligned


def test_a_save_during_a_load_does_not_mix_two_files(saved, monkeypatch):
    expected, read = nk.load(saved).similarity_, np.fromfile
    nk.save(nk.ItemKNN(5).fit(skewed(40, 25)), newer := saved.with_name("newer.nk"))

    def replace_and_read(*arguments):
        newer.replace(saved)
        return read(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(np, "fromfile", replace_and_read)
        model = nk.load(saved)
    np.testing.assert_array_equal(model.similarity_.toarray(), expected.toarray())
    assert (model.k, nk.load(saved).k) == (3, 5)


def test_an_update_during_a_save_does_not_mix_two_models(saved, monkeypatch):
    model, before, describe = nk.load(saved), saved.read_bytes(), nk.ItemKNN._parameters
    more = [pd.DataFrame({"user": [0], "item": [99], "rating": [4.0]})]

    def update_and_describe(self):
        if more:
            model.update(more.pop())
        return describe(self)

    monkeypatch.setattr(nk.ItemKNN, "_parameters", update_and_describe)
    nk.save(model, saved)
    assert len(saved.read_bytes()) == len(before)
    assert (model.similarity_.shape, nk.load(saved).similarity_.shape) == ((21, 21), (20, 20))


def rewrite(path, change, *, seal=True):
    """Forge a file. Its checksum is valid, so that only the checks of the model can refuse it."""
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["nearkin"])
    arrays = safetensors.numpy.load_file(path)
    change(header, arrays)
    text = json.dumps(header)
    checksum = {"checksum": tensor_file._checksum(text, arrays)} if seal else {}
    safetensors.numpy.save_file(arrays, path, {"nearkin": text, **checksum})


def test_only_format_1_may_lack_the_checksum(saved):
    expected = nk.load(saved).similarity_.toarray()
    rewrite(saved, lambda *_: None, seal=False)
    with pytest.raises(ValueError, match="lacks 'checksum'"):
        nk.load(saved)
    rewrite(saved, lambda header, _: header.update(format=1), seal=False)
    np.testing.assert_array_equal(nk.load(saved).similarity_.toarray(), expected)


def test_the_checksum_is_verified_whatever_the_format_says(saved):
    saved.write_bytes(saved.read_bytes().replace(rb"format\": 2", rb"format\": 1"))
    with pytest.raises(ValueError, match="checksum does not match"):
        nk.load(saved)


@pytest.mark.parametrize(
    "content",
    [b"", b"user,item\n1,2\n", bytes(64), b"\2\0\0\0\0\0\0\0[]", safetensors.numpy.save({})],
)
def test_another_kind_of_file_is_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=r"cannot load .*another kind of file"):
        nk.load(saved)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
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
