import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nearkin import Ratings


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, saved_as="utf-8", **options):
        path = tmp_path / "ratings.csv"
        path.write_bytes(text.encode(saved_as))
        return Ratings.read(path, *columns, **options)

    return read


def triples(ratings):
    return list(ratings.to_frame()[["user", "item", "rating"]].itertuples(index=False, name=None))


def test_late_surprises_survive(read):
    ratings = read("".join(f"{user},1,3\n" for user in range(30_000)) + "007,1,4.5\n")
    assert len(ratings.users) == 30_001
    assert {("007", 1, 4.5), ("7", 1, 3)} <= set(triples(ratings))


def test_ids_stay_as_typed(read):
    ids = ["1.1", "1.10", "1000", "1e3", "NA", "T", "null"]
    assert read("".join(f"{id},a,1\n" for id in reversed(ids))).users.tolist() == ids


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("10 -3 9007199254740993", np.array([-3, 10, 2**53 + 1])),
        ("18446744073709551615 2", np.array([2, 2**64 - 1], np.uint64)),
        ("18446744073709551616 2", np.array(["18446744073709551616", "2"], object)),
        ("7 007", np.array(["007", "7"], object)),
        ("7 +7", np.array(["+7", "7"], object)),
        ("0 -0", np.array(["-0", "0"], object)),
    ],
)
def test_ids_are_integers_only_where_each_reads_back(read, typed, expected):
    users = read("".join(f"{id},a\n" for id in typed.split())).users
    np.testing.assert_array_equal(users, expected, strict=True)


@pytest.mark.parametrize("last", ["c,z", "c,z,5,6"])
@pytest.mark.parametrize("rows", [1, 50_000])
def test_a_ragged_last_row_names_its_line(read, last, rows):
    with pytest.raises(ValueError, match=f"line {rows + 2}: the table has 3 columns"):
        read("user,item,rating\n" + "a,x,1\n" * rows + last)


@pytest.mark.parametrize("header", ["", "user;item;rating\n"])
def test_a_title_is_no_header(read, header):
    assert triples(read(f"Ratings;;\n{header}a;x;4\nb;y;5\n")) == [("a", "x", 4), ("b", "y", 5)]


def test_a_headerless_file_of_text_keeps_its_first_row(read):
    ratings = read("ann,tea\nbo,jam\n")
    assert triples(ratings) == [("ann", "tea", 1), ("bo", "jam", 1)]
    assert ratings.binary


def test_a_header_among_the_rows_is_not_data(read):
    with pytest.raises(ValueError, match="line 2, column 2: 'rating' is not a number"):
        read("a,x,1\nuser,item,rating\nb,y,2\n")


def test_windows_text_with_a_decimal_comma(read):
    assert triples(read("Jörg;a;4,5", saved_as="cp1252")) == [("Jörg", "a", 4.5)]


def test_a_path_is_no_pattern(tmp_path):
    (tmp_path / "x1.csv").write_text("wrong,a,1\n")
    (tmp_path / "x[1].csv").write_text("right,a,1\n")
    assert Ratings.read(tmp_path / "x[1].csv").users.tolist() == ["right"]


@pytest.mark.parametrize(
    "text",
    [
        "userId,movieId,rating,timestamp\n1,2,3,4",
        "1\t2\t3\t881250949",
        "1::2::3::978300760",
        '"User-ID";"ISBN";"Book-Rating"\n"1";"2";"3"',
        "overall,reviewerName,reviewerID,asin,helpful\n3,Ann,1,2,0",
        "rating,title,asin,parent_asin,user_id\n3,Fine,2,9,1",
        "STARS,Product Name,PRODUCT_ID,Customer ID\n3,tea,2,1",
        ",user,item,rating\n0,1,2,3",
    ],
)
def test_usual_layouts(read, text):
    assert triples(read(text)) == [(1, 2, 3)]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("who,what,how\n1,2,3", ("WHO", "What", "how")),
        ("how,what,who\n3,2,1", (2, 1, 0)),
        ("3,2,1", ("2", "1")),
        ("9,1,2,3,9", (1, 2, 3)),
        ("user,item,rating,plays\n1,2,9,3", (None, None, "plays")),
    ],
)
def test_columns_by_name_or_position(read, text, columns):
    assert triples(read(text, *columns)) == [(1, 2, 3)]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a,b,c\n1,2,3", (), "name the user column and the item column; .* 'a', 'b', 'c'"),
        ("user,artist,track\na,b,c", (), "name the item column, which may be 'artist' or 'track'"),
        ("user,item,stars,score\n1,2,3,4", (), "may be 'stars' or 'score'"),
        ("user,item,plays\n1,2,3", (), "'plays' may hold ratings"),
        ("user,item,My Rating\n1,2,good", (), "'My Rating' may hold ratings"),
        ("1,2,881250949", (), "column 2 looks like times"),
        ("1,2,3,4,5", (), r"give the positions .* 0 \('1', \.\.\.\)"),
        ("user,item\n1,2", ("who",), "no user column 'who'; the columns are 'user', 'item'"),
        ("user,item\n1,2", (2,), "no user column 2"),
        ("user,item\n1,2", (0, 0), "user and item columns must differ"),
        ("user,user,item\n1,2,3", ("user",), "several columns are called 'user'"),
        ("1\n2\n", (), "a user column and an item column are needed"),
        ("user,item,rating\n", (), "no rows of data"),
        ("user,item,rating\n1,2,\n", (), "no row is complete: 1 with a blank rating"),
        ("user,item,rating\n1,2,3\n\n1,3,good", (), "line 4, column 'rating': 'good' is not a"),
    ],
)
def test_doubt_is_a_question(read, text, columns, message):
    with pytest.raises(ValueError, match=message):
        read(text, *columns)


@pytest.mark.parametrize(
    ("text", "binary"),
    [
        ("user,item,plays\n1,2,3\n1,2,4", True),
        ("user,item,rating\n1,2,good\n1,2,", True),
        ("1,2,881250949", True),
        ("order_id,user,item,Quantity,note\n7,1,2,3,fine", False),
    ],
)
def test_binary_data_count_a_pair_once(read, text, binary):
    ratings = read(text, binary=binary)
    assert triples(ratings) == [(1, 2, 1)]
    assert ratings.binary


def test_blanks_are_dropped_with_one_warning(read):
    with pytest.warns(UserWarning, match="dropped") as caught:
        ratings = read("user,item,rating\n1,a,0\n ,b,2\n,,\n2,c,\n3,d,NaN\nTotal,,2\n")
    assert [str(each.message) for each in caught] == [
        "dropped 4 of 5 rows: 1 with a blank user, 1 with a blank item, 2 with a blank rating"
    ]
    assert caught[0].filename == __file__
    assert triples(ratings) == [(1, "a", 0)]
    assert ratings.matrix.shape == (1, 1)


@pytest.mark.parametrize(
    ("first", "second", "standing"),
    [
        ("10", "9", 1),
        ("9", "9", 2),
        ("9", "", 1),
        ("", "", 2),
        ("01/02/2024", "13/01/2024", 1),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00", 1),
    ],
)
def test_the_later_rating_stands(read, first, second, standing):
    ratings = read(f"user,item,rating,date\na,x,1,{first}\na,x,2,{second}\n")
    assert triples(ratings) == [("a", "x", standing)]


def test_doubtful_times_fail_only_where_they_matter(read):
    text = "user,item,rating,date\na,x,1,01/02/2024\na,x,{},02/01/2024\n"
    assert read(text.format(1)).times is None
    assert read(text.format(2), binary=True).times is None
    with pytest.raises(ValueError, match=r"user 'a'.*item 'x'.*line 2.*day or the month"):
        read(text.format(2))
    with pytest.raises(ValueError, match="day or the month"):
        read(text.format(1), time="date")
    with pytest.raises(ValueError, match="name the time column, which may be 'date' or 'time'"):
        read("user,item,rating,date,time\na,x,1,2024-01-01,9:00\na,x,2,2024-01-01,8:00\n")


@pytest.mark.parametrize("saver", ["to_parquet", "to_excel"])
def test_other_formats(tmp_path, saver):
    frame = pd.DataFrame(
        {
            "User": [20, 3, 20],
            "Item": ["007", "7", "007"],
            "Rating": [4.5, 0, 1],
            "Date": pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01"]),
        }
    )
    getattr(frame, saver)(tmp_path / "ratings.xlsx")  # The name does not decide the format.
    ratings = Ratings.read(tmp_path / "ratings.xlsx")
    assert triples(ratings) == [(3, "7", 0), (20, "007", 4.5)]
    np.testing.assert_array_equal(ratings.times, np.array(["2024-01-01", "2024-03-01"], "M8"))


@pytest.mark.parametrize("saver", ["to_csv", "to_parquet", "to_excel"])
def test_saved_row_numbers_are_no_ratings(tmp_path, saver):
    frame = pd.DataFrame({"user": ["a"] * 3, "item": [1, 2, 3]}, index=[5, 3, 9])
    getattr(frame, saver)(tmp_path / "ratings.xlsx")
    assert triples(Ratings.read(tmp_path / "ratings.xlsx")) == [
        ("a", item, 1) for item in (1, 2, 3)
    ]


def test_only_what_is_needed_is_imported(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,1\n")
    pd.DataFrame({"user": [10**12], "item": ["a"]}).to_parquet(tmp_path / "a.parquet")
    script = """if True:
        import sys, scipy.sparse, nearkin
        heavy = {"chardet", "duckdb", "narwhals", "pandas", "pyarrow", "sklearn"}
        nearkin.Ratings(scipy.sparse.eye_array(2))
        print(*sorted(heavy & set(sys.modules)))
        nearkin.Ratings.read("a.csv"), nearkin.Ratings.read("a.parquet")
        print(*sorted(heavy & set(sys.modules)))
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines() == ["", "chardet duckdb"]


def test_movietweetings(real_data):
    ratings = Ratings.read(real_data / "movietweetings-100k.dat")
    assert (len(ratings.users), len(ratings)) == (16_554, 100_000)
    assert ratings.users.dtype == np.int64
    assert {len(item) for item in ratings.items} == {7}
    assert np.count_nonzero(ratings.matrix.data == 0) == 12
    assert ratings.to_frame().iloc[0].tolist() == [1, "1074638", 7, 1365029107]


def test_online_retail(real_data):
    path = real_data / "online-retail.csv.gz"
    with pytest.warns(UserWarning, match="dropped 135,080 of 541,909 rows"):
        ratings = Ratings.read(path)
    lines = pd.read_csv(path, dtype={"InvoiceNo": str}, parse_dates=["InvoiceDate"]).dropna()
    latest = lines.groupby(["CustomerID", "StockCode"])["InvoiceDate"].max()
    assert ratings.binary
    assert triples(ratings) == [(user, item, 1) for user, item in latest.index]
    np.testing.assert_array_equal(ratings.times, latest)


def test_one_column_of_answers_shows_no_header(tmp_path):
    (tmp_path / "log").write_text("ann,tea,maybe\nbo,jam,yes\ncy,tea,no\n")
    assert Ratings.read(tmp_path / "log", user=0, item=1, binary=True).matrix.nnz == 3


@pytest.mark.parametrize("cells", ["{},{},3.0", "u{},i{},3", "u{},i{}"])
def test_numbered_columns_above_other_cells_are_a_header(tmp_path, cells):
    header = "0,1,2" if cells.count(",") == 2 else "0,1"
    (tmp_path / "log").write_text("\n".join([header, *(cells.format(n, n + 1) for n in range(6))]))
    ratings = Ratings.read(tmp_path / "log")
    np.testing.assert_array_equal(
        ratings.matrix.toarray(), np.eye(6) * (1 if ratings.binary else 3)
    )


def test_numbered_columns_above_whole_numbers_are_in_doubt(tmp_path):
    (tmp_path / "log").write_text("0,1,2\n5,7,3\n6,7,4\n")
    with pytest.raises(ValueError, match="0,1,2, may number the columns or be data"):
        Ratings.read(tmp_path / "log")
    assert Ratings.read(tmp_path / "log", header=True).matrix.data.tolist() == [3, 4]
    assert Ratings.read(tmp_path / "log", header=False).matrix.data.tolist() == [2, 3, 4]
    (tmp_path / "log").write_text("0,1\n5,7\n6,7\n")
    with pytest.raises(ValueError, match="0,1, may number the columns or be data"):
        Ratings.read(tmp_path / "log")


def test_the_numbers_that_pandas_gives_columns_are_a_header(tmp_path):
    (tmp_path / "log").write_text(",0,1,2\n0,5,7,3\n1,6,7,4\n")
    with pytest.raises(ValueError, match="name the user column"):
        Ratings.read(tmp_path / "log")


@pytest.mark.parametrize("first", ["guest,B10", "u1,POST", "ann,Hamlet"])
def test_a_first_id_without_a_digit_is_no_header(tmp_path, first):
    row = "bo,Film (199{0})" if first == "ann,Hamlet" else "u{0},B1{0}"
    rows = [first, *(row.format(n) for n in range(8))]
    (tmp_path / "log").write_text("\n".join(rows))
    assert len(Ratings.read(tmp_path / "log")) == 9
