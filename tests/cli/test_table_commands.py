from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import nearkin as nk
from nearkin.cli import main

LOANS = Path(__file__).parents[2] / "examples" / "loans.csv"


def test_hmeq_from_the_file_to_the_same_scores(run, real_data, tmp_path):
    table, model = real_data / "hmeq.csv", tmp_path / "model"
    printed = run("compare", table, "--target", "BAD", "--save", model)
    assert (
        float(next(row[0] for row in printed if row and row[0].startswith("AUC")).split()[1]) > 0.93
    )
    header, *rows = run("score", model, table)
    assert header == ["row", "prediction", "probability_0", "probability_1"]
    frame = pd.read_csv(table)
    expected = nk.compare(frame, "BAD", random_state=0).best.predict_proba(frame)
    np.testing.assert_allclose(np.array(rows, float)[:, 2:], expected, 1e-7)


@pytest.mark.parametrize("kind", ["tree", "regression", "svm"])
def test_a_new_file_is_read_as_the_training_file_was(run, tmp_path, kind):
    codes = np.tile(["7", "12", "X1"], 40)
    frame = pd.DataFrame({"code": codes, "size": np.arange(120) % 7, "y": codes == "12"})
    frame.to_csv(tmp_path / "old.csv", index=False)
    (tmp_path / "new.csv").write_text("Notes\n\nID;SIZE;Code\n1.10;;12\n=2;3,5;7\n")
    run("compare", tmp_path / "old.csv", "--target", "Y", "--model", kind, "--save", tmp_path / "m")
    rows = run("score", tmp_path / "m", tmp_path / "new.csv", "--keep", "id")
    assert [row[:3] for row in rows] == [
        ["row", "ID", "prediction"],
        ["1", "1.10", "True"],
        ["2", "'=2", "False"],
    ]


def test_one_row_is_scored_and_its_new_category_pointed_out(capsys, tmp_path):
    frame = pd.read_csv(LOANS)[["income", "job", "amount"]]
    binning = nk.Preprocessor(bins=3, dummies=None, drop=["amount"])  # which makes text of numbers
    model = make_pipeline(binning, nk.DecisionTreeRegressor()).fit(frame, frame.amount)
    nk.save(model, tmp_path / "m")
    (tmp_path / "new.csv").write_text("income,job\n44500,Sales\n")
    main(["score", str(tmp_path / "m"), str(tmp_path / "new.csv")])
    printed, said = capsys.readouterr()
    expected = model.predict(pd.DataFrame({"income": [44500], "job": ["Sales"]}))
    assert [float(printed.split(",")[-1])] == pytest.approx(expected)
    assert said.endswith("column 'job' has a category that the model never met: 'Sales'\n")


def test_a_bare_model_scores_too(run, tmp_path):
    frame = pd.read_csv(LOANS)
    model = nk.LinearRegression().fit(frame[["late_payments", "income"]], frame.amount)
    nk.save(model, tmp_path / "m")
    values = [float(row[1]) for row in run("score", tmp_path / "m", LOANS)[1:]]
    np.testing.assert_allclose(values, model.predict(frame[["late_payments", "income"]]), 1e-7)


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("target", "charts"), [("<i>y", 6), ("job", 2), ("amount", 2)])
def test_text_from_the_data_stays_text(run, tmp_path, target, charts):
    frame = pd.read_csv(LOANS)[:300].rename(columns={"loan_id": "<script>id", "default": "<i>y"})
    frame["<i>y"] = frame["<i>y"].map({"no": "$\\bad{$\x9b2J", "yes": "=<b>1,2"})
    frame.to_csv(table := tmp_path / "t.csv", index=False)
    outputs = "--report", tmp_path / "r.html", "--save", tmp_path / "m"
    printed = run("compare", table, "--target", target, "--model", "tree", *outputs)
    assert "\x9b" not in "".join(map("".join, printed))
    page = Tags((tmp_path / "r.html").read_text())
    assert page.names.isdisjoint({"script", "i", "b", "link"})
    assert "Column '<script>id' looks like a row id" in page.text
    assert [source[:10] for source in page.sources] == ["data:image"] * charts
    if target == "<i>y":
        header, *rows = run("score", tmp_path / "m", table)
        assert header[-1] == "probability_=<b>1,2"
        assert "'=<b>1,2" in {row[1] for row in rows}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Order;Product\n1;tea\n1;=milk\n2;tea\n3;jam\n2;=milk\n4;tea\n", []),
        (
            "a,b,c\n1,tea,9\n1,=milk,9\n2,tea,9\n3,jam,9\n2,=milk,9\n4,tea,9\n",
            ["--basket-column", "a", "--item-column", "1"],
        ),
        ("tea,=milk,jam\n1,1,0\n1,1,\n0,0,1\n1,0,0\n", []),
        ("tea, =milk\n\n=milk,tea,\njam\ntea\n", ["--lists"]),
        ("items\ntea =milk\n=milk tea\njam\ntea\n", ["--lists", "--header"]),
        ("Customer,tea,=milk,jam\n7,1.00E+00,1,0\n5,1,1,0\n9,0,0,1\n2,1,0,0\n", []),
    ],
)
def test_rules(run, capsys, tmp_path, text, options):
    (tmp_path / "b.csv").write_text(text)
    assert run("rules", tmp_path / "b.csv", *options) == [
        ["antecedent", "consequent", "support", "confidence", "lift"],
        ["'=milk", "tea", "0.5", "1", "1.3333333"],
        ["tea", "'=milk", "0.5", "0.66666667", "1.3333333"],
    ]
    main(["rules", str(tmp_path / "b.csv"), "--min-support", "0.9", *options])
    printed, said = capsys.readouterr()
    assert printed.count("\n") == 1
    assert "no rule in 4 baskets reaches --min-support 0.9" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "t.csv", "--target", "nothing"], "no column 'nothing', only 'loan_id'"),
        (["compare", "t.csv", "--target", "default", "--save", "t.csv"], "is the input file"),
        (["compare", "t.csv", "--target", "default", "--save", "a", "--report", "a"], "two files"),
        (["score", "t.csv", "t.csv"], "cannot load"),
        (["score", "popular", "t.csv"], "holds a Popular"),
        (["score", "popular", "t.csv", "-o", "popular"], "is the input file"),
        (["rules", "t.csv"], "name the two columns"),
        (["rules", "flags.csv"], "line 4, column 'tea': 'one' is not a number"),
    ],
)
def test_errors(run, capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_bytes(LOANS.read_bytes())
    Path("flags.csv").write_text("tea,milk,jam\n1,1,0\n1,1,0\none,0,1\n")
    nk.save(nk.Popular().fit(np.ones((2, 2))), "popular")
    with pytest.raises(SystemExit, match="1"):
        run(*arguments)
    assert message in capsys.readouterr().err
    assert Path("t.csv").read_bytes() == LOANS.read_bytes()


@pytest.mark.parametrize("amounts", [[1234567891.25, 2.0**53 - 1], [1 + 1e-12, 3e-9]])
def test_a_score_loses_no_digit(run, tmp_path, amounts):
    frame = pd.DataFrame({"x": [0, 1]})
    frame.to_csv(tmp_path / "new.csv", index=False)
    nk.save(nk.KNeighborsRegressor(1).fit(frame, amounts), tmp_path / "m")
    rows = run("score", tmp_path / "m", tmp_path / "new.csv")[1:]
    assert [float(row[1]) for row in rows] == amounts


def test_a_bare_neighbour_model_reads_its_codes_as_text(run, tmp_path):
    model = nk.KNeighborsRegressor(1).fit(pd.DataFrame({"code": ["7", "X1"]}), [1.0, 2.0])
    nk.save(model, tmp_path / "m")
    (tmp_path / "new.csv").write_text("id,code\na,7\n")
    assert run("score", tmp_path / "m", tmp_path / "new.csv")[1] == ["1", "1.0"]


def test_a_column_like_an_id_can_be_kept(run, tmp_path):
    options = "--target", "default", "--model", "regression", "--save", tmp_path / "m"
    run("compare", LOANS, *options, "--keep", "LOAN_ID")
    assert "loan_id" in nk.load(tmp_path / "m")[-1].input_names_


def scores_of(run, tmp_path, training, new, *options):
    (tmp_path / "old").write_text(training)
    (tmp_path / "new").write_text(new)
    fitting = "--target", "y", "--task", "regression", "--model", "regression"
    run("compare", tmp_path / "old", *fitting, "--save", tmp_path / "m")
    return [float(row[1]) for row in run("score", tmp_path / "m", tmp_path / "new", *options)[1:]]


def test_a_model_remembers_that_points_may_group(run, capsys, tmp_path):
    training = "amount\ty\n" + "".join(f"{n % 30 + 1}.500\t{n % 30 + 2},5\n" for n in range(60))
    new = "amount\tnote\n10.250\ta\n"
    with pytest.raises(SystemExit):
        scores_of(run, tmp_path, training, new)
    assert "decimal mark or a thousands separator" in capsys.readouterr().err
    assert scores_of(run, tmp_path, training, new, "--decimal", ",") == pytest.approx([11.25])
    assert scores_of(run, tmp_path, training, "amount,note\n10.25,a") == pytest.approx([1.01025])
    assert scores_of(run, tmp_path, training.replace(",", "."), new) == pytest.approx([11.25])


def test_leading_zeros_may_come_and_go(run, tmp_path):
    rows = [(f"{n % 3:05}", 10 + n % 7, 100 * (n % 3) + 10 + n % 7) for n in range(210)]
    training = "zip,month,y\n" + "".join(f"{code},{month},{y}\n" for code, month, y in rows)
    found = scores_of(run, tmp_path, training, "zip,month\n2,09\n0,-1\n1,11.5\n")
    assert found == pytest.approx([209, -1, 111.5], abs=0.01)


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("TRUE", "FALSE"), ("Y", ""), ("yes", "-")])
def test_words_for_flags_show_the_header(run, tmp_path, yes, no):
    rows = [("bread", "milk", "tea"), (yes, yes, no), (yes, yes, no), (no, no, yes), (yes, no, no)]
    for width in (2, 3):
        (tmp_path / "flags").write_text("".join(",".join(row[:width]) + "\n" for row in rows))
        found = run("rules", tmp_path / "flags", "--min-confidence", 0.9)
        assert [row[:2] for row in found[1:]] == [["milk", "bread"]]


def test_a_blank_may_be_spelled_as_r_does_and_a_new_code_is_pointed_out(capsys, tmp_path):
    frame = pd.DataFrame({"job": ["a", "b", None] * 20, "branch": [1, 2] * 30})
    preparation = nk.Preprocessor(nominal=["branch"])
    model = make_pipeline(preparation, nk.DecisionTreeClassifier()).fit(frame, frame.job.isna())
    nk.save(model, tmp_path / "m")
    (tmp_path / "new.csv").write_text("job,branch\nNA,1\na,2\n,99\n")
    main(["score", str(tmp_path / "m"), str(tmp_path / "new.csv")])
    printed, said = capsys.readouterr()
    assert [line.split(",")[1] for line in printed.split()[1:]] == ["True", "False", "True"]
    assert "'branch' has a category that the model never met: 99" in said
    assert "'job'" not in said


@pytest.mark.parametrize(
    "text",
    [
        "Bon,Artikel\nB1,tea\nB1,jam\nB2,tea\nB2,jam\n",
        "order,101,102\n1,1,1\n2,1,1\n",
    ],
)
def test_unusual_headers_are_no_baskets(run, tmp_path, text):
    (tmp_path / "b.csv").write_text(text)
    header, *rules = run("rules", tmp_path / "b.csv")
    assert [float(rule[header.index("support")]) for rule in rules] == [1, 1]
