"""Reading, preparing and evaluating, beside pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import workloads
from sklearn import compose, impute, metrics, pipeline, preprocessing

import nearkin as nk


@pytest.mark.parametrize("contender", ["nearkin", "roc_auc_score"])
@pytest.mark.parametrize(("rows", "digits"), [(10_000_000, 15), (10_000_000, 2), (1000, 15)])
def test_evaluate(race, rows, digits, contender):
    rng = np.random.default_rng(0)
    scores = rng.random(rows).round(digits)
    y = (rng.random(rows) < scores).astype(int)

    def auc():
        if contender == "roc_auc_score":
            return metrics.roc_auc_score(y, scores)
        result = nk.evaluate(y, scores)
        assert len(result.lift) == 10
        return result.auc

    job = f"evaluate, {rows:,} scores of {digits} digits"
    assert race(job, contender, auc, rounds=2)[0] == pytest.approx(nk.evaluate(y, scores).auc)


def raw_table(rows):
    frame = pd.DataFrame(workloads.table(rows, 16)[0].astype(float).round(3)).add_prefix("x")
    frame.iloc[:, :3] = frame.iloc[:, :3].where(frame.iloc[:, 3:6].to_numpy() < 1.5)
    return frame.assign(
        **{f"kind{n}": "k" + frame.pop(f"x{n}").round().astype(str) for n in (13, 14, 15)}
    )


@pytest.mark.parametrize("contender", ["nearkin", "pandas"])
@pytest.mark.parametrize("rows", [1_000_000, 5000])
def test_read_table(race, tmp_path, rows, contender):
    raw_table(rows).to_csv(tmp_path / "table.csv", index=False)
    read = nk.read_table if contender == "nearkin" else pd.read_csv
    frame = race(
        f"read a CSV file, {rows:,} x 16", contender, lambda: read(tmp_path / "table.csv")
    )[0]
    assert frame.shape == (rows, 16)


@pytest.mark.parametrize("contender", ["nearkin", "scikit-learn"])
@pytest.mark.parametrize("rows", [1_000_000, 5000])
def test_preprocessor(race, rows, contender):
    frame = raw_table(rows)
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median", add_indicator=True), preprocessing.StandardScaler()
    )
    theirs = compose.make_column_transformer(
        (numbers, frame.columns[:13]),
        (preprocessing.OneHotEncoder(sparse_output=False), frame.columns[13:]),
    )
    model = nk.Preprocessor() if contender == "nearkin" else theirs
    result = race(
        f"fill, scale and encode {rows:,} x 16", contender, lambda: model.fit_transform(frame)
    )[0]
    assert result.shape[1] == 16 + frame.iloc[:, 13:].nunique().sum()
