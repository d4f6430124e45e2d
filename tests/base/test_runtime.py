import os
import platform
import shutil
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import scipy.sparse as sp

import nearkin as nk
from nearkin._base.runtime import running
from nearkin._base.sparse import arrange_cells
from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job, Rows, SimilarityRule


def python(code, *prefix, **environment):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("NEARKIN")
    }
    command = [*prefix, sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=inherited | environment, capture_output=True, text=True, timeout=200
    )


def test_the_default_back_end_is_native_and_imports_little():
    run = python("""
        import sys, nearkin as nk
        assert "numpy" not in sys.modules
        nk.ItemKNN().fit([[1.0, 2.0], [3.0, float("nan")]]).recommend(1).items
        heavy = {"numba", "sklearn", "matplotlib", "pandas", "duckdb"}
        print(nk.info().backend, heavy & set(sys.modules))
    """)
    assert (run.stdout, run.stderr) == ("native set()\n", "")


def test_info_names_what_runs(target):
    info = nk.info()
    assert (info.backend, info.isa) == (
        ("numba", "host") if target == "numba" else ("native", target)
    )


def test_omp_num_threads_caps_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert nk.info().threads == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "100000")
    assert nk.info().threads <= os.cpu_count()


@pytest.mark.parametrize("variable", ["NEARKIN_BACKEND", "NEARKIN_ISA"])
def test_an_unknown_choice_is_named(variable):
    run = python("import nearkin; nearkin.info()", **{variable: "abacus"})
    assert f"ValueError: {variable}" in run.stderr


def test_without_the_extension_numba_runs_with_one_warning():
    run = python("""
        import sys, nearkin as nk
        sys.modules["nearkin._kernels._core"] = None
        print(nk.info().backend, nk.pairwise_similarity([[3, 4], [1, 0]])[0, 1])
    """)
    assert run.stdout == "numba 0.6\n"
    assert run.stderr.count("C++ extension is missing") == 1


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)
@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_an_older_cpu_runs_no_newer_instruction(cpu, isa):
    code = """
        import numpy as np, nearkin as nk
        X = np.random.default_rng(0).integers(1, 6, (90, 80)).astype(float)
        X[np.random.default_rng(1).random(X.shape) < 0.5] = np.nan
        lists = [nk.ItemKNN(5, metric).fit(X.astype(dtype)).recommend().items
                 for metric in ("cosine", "pearson") for dtype in ("f4", "f8")]
        lists += [nk.NearestNeighbors(algorithm=method).fit(np.nan_to_num(X)).kneighbors()[1]
                  for method in ("kd_tree", "screened", "plain")]
        full, y = np.nan_to_num(X[:, :6]), X[:, 0] > 2
        models = [nk.RandomForestClassifier(3), nk.MLPClassifier(max_iter=2), nk.SVC(),
                  nk.SVC(kernel="linear"), nk.LinearRegression(), nk.KMeans(3)]
        lists += [model.fit(full.astype(dtype), y).predict(full.astype(dtype))
                  for model in models for dtype in ("f4", "f8")]
        lists.append(nk.frequent_itemsets(np.ones((70, 3), bool), min_support=0.5))
        print(nk.info().isa, sum(map(len, lists)))
    """
    # The libraries stay off AVX2, since qemu 7 gets some of their gathers wrong.
    plain = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 AVX2"}
    run = python(code, "qemu-x86_64", "-cpu", cpu, **plain)
    assert run.stdout == f"{isa} {4 * 900 + 3 * 90 + 12 * 90 + 7}\n", run.stderr


@pytest.mark.parametrize("name", ["native", "numba"])
def test_a_forked_child_can_use_threads(name):
    code = """
        import os, numpy as np, nearkin as nk
        X = np.random.default_rng(0).random((900, 300))
        before = nk.pairwise_similarity(X, k=3, n_jobs=3).indices
        if os.fork() == 0:
            os._exit(int((nk.pairwise_similarity(X, k=3, n_jobs=3).indices != before).any()))
        print(os.wait()[1])
    """
    assert python(code, NEARKIN_BACKEND=name).stdout == "0\n"


def long_search(report):
    """Minutes of work, were it not stopped."""
    rows = Rows.of(sp.csr_array(np.random.default_rng(0).random((400_000, 8))))
    with running("Searching", 2):  # which turns Numba's word for Ctrl-C into Python's
        kernels().top_similarities(rows, SimilarityRule(1, False, False, 0.0, 1), Job(2, report))


@pytest.mark.usefixtures("backend")
def test_progress_rises_and_ctrl_c_stops_the_job():
    shares = []

    def report(done):
        shares.append(done)
        if sum(share > 0 for share in shares) == 2:
            signal.setitimer(signal.ITIMER_REAL, 0.01)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            long_search(report)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert shares == sorted(shares)
    assert 0 < shares[-1] < 0.5
    assert nk.pairwise_similarity(np.ones((900, 300)), k=2).nnz == 1800


@pytest.mark.parametrize("columns", [50, 2**31 - 2])
@pytest.mark.parametrize("rows", [40, 2**21])
def test_cells_are_arranged_with_the_last_of_each_repeat(rows, columns):
    row, column = np.random.default_rng(0).integers(
        [[rows - 40], [columns - 50]], [[rows], [columns]], (2, 5000)
    )
    last = {cell: position for position, cell in enumerate(zip(row, column, strict=True))}
    cells = arrange_cells(row, column, (rows, columns)).tocoo()
    assert list(zip(zip(cells.row, cells.col, strict=True), cells.data, strict=True)) == sorted(
        last.items()
    )


def test_it_runs_without_the_calls_that_windows_lacks(tmp_path):
    code = f"""
        import fcntl, os, sys
        # Libraries that ask sys.platform, and not os, must load while the two agree.
        import numba, pandas, scipy.stats, sklearn.linear_model
        del os.sysconf, os.register_at_fork, os.fork

        def fsync(file):  # Windows flushes only what is open for writing
            assert fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        os.fsync = fsync

        import nearkin as nk
        model = nk.ItemKNN(shrinkage=0).fit(nk.Ratings([[3, 4], [4, 3]]))
        nk.save(model, path := {str(tmp_path / "model")!r})
        line = nk.LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
        print(nk.info().backend, round(nk.load(path).similarity_[0, 1], 9), line.coef_.round(9))
    """
    done = python(code, NEARKIN_BACKEND="numba")
    assert done.stdout == "numba 0.96 [2.]\n", done.stderr
