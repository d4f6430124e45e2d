import csv
import os
import pty
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from nearkin.cli import main

FILMS = Path(__file__).parents[2] / "examples" / "films.csv"
COMMAND = [sys.executable, "-m", "nearkin"]


@pytest.fixture
def small(tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("who;what;how\n1;007;3\n1;7;4\n2;007;4\n3;x;1\n")
    return [path, "--user-column", "who", "--item-column", "what", "--rating-column", "how"]


def test_recommend_writes_every_users_list(run, small):
    # The cosine of (3, 4) and (4, 0) is 0.6, and user 2 gave a 4.
    assert run("recommend", *small, "--shrinkage", "0") == [
        ["user", "rank", "item", "score", "popular"],
        ["1", "1", "x", "0", "True"],
        ["2", "1", "7", "2.4", "False"],
        ["2", "2", "x", "0", "True"],
        ["3", "1", "007", "0", "True"],
        ["3", "2", "7", "0", "True"],
    ]


@pytest.mark.parametrize("model", ["item", "user", "popular"])
def test_recommend_for_chosen_users(run, small, model):
    rows = run("recommend", *small, "--for", "2", "--for", "99", "-n", "1", "--model", model)
    assert [(row[0], row[2]) for row in rows[1:]] == [("2", "7"), ("99", "007")]


def test_similar(run, small):
    assert run("similar", *small, "007", "--shrinkage", "0") == [
        ["item", "similarity"],
        ["7", "0.6"],
    ]
    assert run("similar", *small, "x") == [["item", "similarity"]]


def test_output_file(run, tmp_path):
    assert run("recommend", FILMS, "-o", tmp_path / "out.csv") == []
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == run(
        "recommend", FILMS
    )


def test_ids_are_verbatim_but_formulas_are_escaped(run, tmp_path):
    verbatim = ["007", "-5", "+1.5", "a,b", 'say "hi"', "a;=1", "Jörg", "100%s", "a\nb"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)"]
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("user", "item"), *(("a", item) for item in verbatim + formulas), ("=b", "own")]
        )
    rows = run("recommend", tmp_path / "in.csv", "--for", "=b", "-n", "99")[1:]
    assert {row[0] for row in rows} == {"'=b"}
    assert {row[2] for row in rows} == {*verbatim, *("'" + formula for formula in formulas)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", "nothing.csv"], "nothing.csv"),
        (["recommend", FILMS, "-n", "0"], "-n"),
        (["recommend", FILMS, "--colour"], "--colour"),
        (["recommend", FILMS, "--user-column", "who"], "film"),
        (["recommend", FILMS, "--model", "popular", "-k", "3"], "takes no k"),
        (["recommend", FILMS, "-o", FILMS], "is the input file"),
        (["recommend", FILMS, "-o", "nowhere/out.csv"], "does not exist"),
        (["recommend", FILMS, "-o", "out.xlsx"], "plain CSV"),
        (["similar", FILMS, "Aliens"], "no item 'Aliens'"),
        (["recommend", FILMS, "--model", "ease", "-k", "3"], "takes no k"),
        (["recommend", FILMS, "--save", FILMS], "is the input file"),
        (["recommend", FILMS, "--save", "same", "-o", "same"], "two files"),
        (["evaluate", FILMS, "--last", "1"], "no times"),
        (["evaluate", FILMS, "--date", "2024-01-01", "--seed", "0"], "choose one split"),
        (["evaluate", FILMS, "--test-size", "0"], "--test-size. Must be > 0"),
        (["evaluate", FILMS, "-k", "0"], "at least 1"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, message):
    assert message in error_of(capsys, *arguments)


def error_of(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    out, error = capsys.readouterr()
    assert stop.value.code in (1, 2)
    assert (out, error.count("\n")) == ("", 1)
    assert error.startswith("nearkin: error: ")
    return error


@pytest.mark.parametrize("model", ["item", "user", "ease", "popular"])
def test_a_saved_model_recommends_the_same_whatever_its_name(run, small, tmp_path, model):
    saved = tmp_path / "model.csv"
    rows = run("recommend", *small, "--model", model, "--save", saved)
    assert type(nk.load(saved)).__name__.lower().startswith(model)
    assert run("recommend", saved) == rows
    assert run("recommend", saved, "--for", "2") == [rows[0], *rows[2:4]]


def test_similar_from_a_saved_model(run, small, tmp_path):
    run("recommend", *small, "--shrinkage", "0", "--save", tmp_path / "items")
    assert run("similar", tmp_path / "items", "007")[1:] == [["7", "0.6"]]
    run("recommend", *small, "--shrinkage", "0", "--save", tmp_path / "users", "--model", "user")
    assert run("similar", tmp_path / "users", "1") == [["user", "similarity"], ["2", "0.6"]]


def test_a_saved_model_takes_no_options_for_fitting_or_reading(run, capsys, tmp_path):
    run("recommend", FILMS, "--save", saved := tmp_path / "films.nk")
    options = "--model", "item", "-k", "3", "--shrinkage", "0", "--binary"
    assert "no --model, -k, --shrinkage, --binary" in error_of(capsys, "recommend", saved, *options)
    assert "no --user-column" in error_of(capsys, "similar", saved, "Up", "--user-column", "0")
    assert "needs ratings" in error_of(capsys, "evaluate", saved)
    saved.write_bytes(saved.read_bytes()[:-9])
    assert "cannot load" in error_of(capsys, "recommend", saved)
    nk.save(nk.LinearRegression().fit([[0], [1], [3]], [0, 2, 1]), saved)
    assert "no recommender" in error_of(capsys, "recommend", saved)


def test_a_model_without_histories_gives_only_similar_items(run, capsys, tmp_path):
    model = nk.ItemKNN().fit(nk.Ratings.read(FILMS))
    model._become({"catalogue_": model._catalogue, "similarity_": model.similarity_})
    nk.save(model, saved := tmp_path / "films.nk")
    assert run("similar", saved, "Alien") == run("similar", FILMS, "Alien")
    assert "fitted on Dask" in error_of(capsys, "recommend", saved, "--for", "Ada")


@pytest.fixture
def dated(tmp_path):
    random = np.random.default_rng(0)
    columns = {name: random.integers(1, 30, 400) for name in ("user", "item", "rating", "time")}
    columns["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(columns["time"], "D")
    pd.DataFrame(columns).to_csv(tmp_path / "dated.csv", index=False)
    return tmp_path / "dated.csv"


@pytest.mark.parametrize(
    ("options", "split"),
    [
        ([], lambda ratings: ratings.split(0.2, 0)),
        (["--test-size", "0.4", "--seed", "3"], lambda ratings: ratings.split(0.4, 3)),
        (["--last", "2"], lambda ratings: ratings.split_last(2)),
        (["--date", "2024-01-20"], lambda ratings: ratings.split_at("2024-01-20")),
    ],
)
def test_evaluate_compares_the_models(run, dated, options, split):
    header, *rows = run("evaluate", dated, "-n", "3", *options)
    assert header == ["model", "ndcg", "precision", "recall", "hit_rate", "coverage", "rmse", "mae"]
    assert [row[0] for row in rows] == ["Popular", "ItemKNN", "UserKNN", "EASE"]
    train, test = split(nk.Ratings.read(dated))
    for name, *scores in rows:
        result = nk.evaluate_recommender(getattr(nk, name)().fit(train), test, 3)
        expected = [getattr(result, metric) for metric in header[1:]]
        assert list(map(float, scores)) == pytest.approx(expected)


def test_evaluate_shows_why_a_model_refuses(capsys):
    options = ["--binary", "--metric", "pearson", "--model", "item", "--model", "ease"]
    main(["evaluate", str(FILMS), *options])
    out, error = capsys.readouterr()
    assert [line.split(",")[0] for line in out.splitlines()] == ["model", "Popular", "EASE"]
    assert "rmse" not in out
    assert error.startswith("nearkin: warning: ItemKNN is left out: these data are binary")


def test_a_dash_is_standard_output(run):
    assert run("recommend", FILMS, "-o", "-") == run("recommend", FILMS)


def test_an_unknown_user_is_pointed_out(capsys):
    main(["recommend", str(FILMS), "--for", "ada"])
    assert "has no user 'ada'" in capsys.readouterr().err


def test_a_warning_is_one_line(capsys, tmp_path):
    (tmp_path / "in.csv").write_text("user,item\n1,a\n,b\n2,c\n")
    main(["recommend", str(tmp_path / "in.csv")])
    out, error = capsys.readouterr()
    assert error.startswith("nearkin: warning: ")
    assert (out.count("\n"), error.count("\n")) == (3, 1)


def test_a_terminal_gets_a_table_and_no_control_codes_from_ids(tmp_path):
    (tmp_path / "in.csv").write_text("user,item\n" + "Ada,a\n" * 50 + "Ben,a\nBen,\x1b[31m[b]\n")
    reader, terminal = pty.openpty()
    command = [*COMMAND, "recommend", tmp_path / "in.csv"]
    with subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert b"Fitting" in shown
    assert shown.decode().splitlines()[-1].split() == ["Ada", "1", r"'\x1b[31m[b]'", "0.064"]


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "in.csv").write_text(
        "user,item\n" + "".join(f"{i},{i % 50}\n" for i in range(9000))
    )
    command = [*COMMAND, "recommend", tmp_path / "in.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_movietweetings_gives_ten_items_to_each_user(run, real_data):
    rows = run("recommend", real_data / "movietweetings-100k.dat")[1:]
    assert Counter(Counter(row[0] for row in rows).values()) == {10: 16_554}
    assert {len(row[2]) for row in rows} == {7}
