import numpy as np
import pandas as pd
import pytest

from nearkin._base.inputs import Inputs

TABLE = pd.DataFrame({"town": list("bacb"), "age": [1.5, 2, 3, 4], "code": [7, 7, 9, 9]})


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_are_those_of_pandas_in_the_place_of_their_column(drop_first):
    inputs, matrix = Inputs.fit(TABLE, ["code"], drop_first)
    dummies = pd.get_dummies(TABLE, columns=["town", "code"], prefix_sep="=", drop_first=drop_first)
    names = ["town=a", "town=b", "town=c", "age", "code=7", "code=9"]
    assert inputs.names == [name for name in names if name in dummies]
    np.testing.assert_array_equal(matrix, dummies[inputs.names].astype(float))
    np.testing.assert_array_equal(inputs.encode(TABLE[2:]), matrix[2:])


def test_a_new_category_is_never_taken_for_the_reference():
    new = TABLE[:1].assign(town="z")
    assert Inputs.fit(TABLE, None)[0].encode(new).tolist() == [[0, 0, 0, 1.5, 7]]
    with pytest.raises(ValueError, match="never met in row 0, column 'town'"):
        Inputs.fit(TABLE, None, drop_first=True)[0].encode(new)


@pytest.mark.parametrize("column", ["town", "age"])
def test_a_blank_is_named(column):
    blank = TABLE.assign(**{column: TABLE[column].where(TABLE.index != 2)})
    with pytest.raises(ValueError, match=f"NaN in row 2, column '{column}'"):
        Inputs.fit(blank, None)


def test_the_dummies_of_an_id_are_refused_at_once():
    with pytest.raises(ValueError, match="dummies of 'x1' could need"):
        Inputs.fit(np.c_[np.zeros(10**6), np.arange(10**6)], [1])
