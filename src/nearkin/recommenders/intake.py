"""What a model makes of the data that it is handed. What could mean two things is refused."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._base.dense import column_names, largest_magnitude
from .._base.sparse import refuse_zeros_for_blanks
from .._kernels.protocol import Rows
from .catalogue import Catalogue
from .columns import has_usual_name, still_present
from .ratings import Ratings
from .tabular import with_text_ids

LARGEST_RATING = 1e32  # float32 has room for the sum of a million such
_MOST_LEVELS = 11  # of a scale of whole ratings, as from 0 to 10


def as_ratings(given: Any, known: Ratings | None = None, for_binary: bool = False) -> Ratings:
    """To fit, or to join the `known` ones. A model of binary data asks for no rating column."""
    if isinstance(given, Ratings):
        ratings = given
    elif hasattr(given, "columns"):  # a long frame, in which a 0 is a rating for certain
        named = {} if known is None else known._parts.named or {}
        if reused := still_present(named, list(map(str, column_names(given) or ()))):
            ratings = Ratings.from_frame(given, **reused, binary=for_binary)
        else:
            ratings = Ratings(given, binary=for_binary)
    else:
        ratings = _from_matrix(given, known, for_binary)
    if len(ratings) and (size := largest_magnitude(ratings.matrix.data)) > LARGEST_RATING:
        raise ValueError(f"a rating of the size {size:.3g} is too large: rescale the ratings")
    return ratings if known is None else _spelt_as(known, ratings)


def _from_matrix(given: Any, known: Ratings | None, for_binary: bool) -> Ratings:
    ratings, is_dense = Ratings(given), not sp.issparse(given)
    if not len(ratings):
        return ratings
    if is_dense and _may_be_a_log(ratings.matrix, known):
        raise ValueError(
            "each of these rows could be a user, an item and a rating, or one user's ratings: "
            "pass pd.DataFrame(rows, columns=['user', 'item', 'rating']) for the first, or "
            "Ratings(X) for a matrix of users by items"
        )
    if known is not None and not (_are_positions(known.users) and _are_positions(known.items)):
        raise ValueError(
            "a matrix has no ids, and this model's are not its row and column numbers: pass a "
            "frame with user and item columns, or Ratings(X) if those numbers are the ids"
        )
    if is_dense and for_binary:
        return Ratings(given, binary=True)
    refuse_zeros_for_blanks(Rows.of(ratings.matrix), "Ratings(X) takes them as ratings")
    return ratings


def _are_positions(ids: Any) -> bool:
    return bool(ids.dtype != object and ids[0] == 0 and ids[-1] == len(ids) - 1)


def _may_be_a_log(cells: sp.csr_array, known: Ratings | None) -> bool:
    """Whether the columns could be user, item, and perhaps rating and time."""
    height, width = cells.shape
    if not 2 <= width <= 4 or ((ids := cells[:, :2].data) % 1).any():
        return False
    if cells.nnz == height * width:  # as a matrix, it would leave nothing to recommend
        return cells.data.max() > 1 or (known is not None and width != len(known.items))
    # With blanks, only by ids that are on no scale with the third column.
    third = cells[:, 2:3].data
    return len(np.unique(ids)) > _MOST_LEVELS and len(third) > 0 and ids.max() > 2 * third.max()


def _spelt_as(known: Ratings, ratings: Ratings) -> Ratings:
    """A file's ids are integers only by a guess, which a model of text ids overrules."""
    if not ratings._parts.from_text:
        return ratings
    sides = {"user": (known.users, ratings.users), "item": (known.items, ratings.items)}
    for role, (old, new) in sides.items():
        if old.dtype != object and new.dtype == object:
            raise TypeError(
                f"this model's {role} ids are integers, but not all of the file's are: mend the "
                f"file, or fit on text ids, as from nk.read_table(path, text=[the {role} column])"
            )
    roles = [role for role, (old, new) in sides.items() if old.dtype == object != new.dtype]
    return Ratings._of(with_text_ids(ratings._parts, roles)) if roles else ratings


def from_series(series: Any, catalogue: Catalogue) -> list[Any] | dict[Any, Any]:
    """A pandas Series as a list of items, or as ratings by item."""
    index, values = series.index, series.tolist()
    if has_usual_name("item", [str(index.name)]):
        return dict(series.items())
    if has_usual_name("item", [str(series.name)]) or all(isinstance(v, str) for v in values):
        return list(values)
    counts_rows = type(index).__name__ == "RangeIndex" and not index.name
    is_by_user = has_usual_name("user", [str(index.name)])
    if counts_rows or is_by_user or not index.is_unique or _may_be_items(series, catalogue):
        raise TypeError(
            "this Series could hold items or their ratings: pass .tolist() for items, "
            "or .to_dict() for ratings by item"
        )
    return dict(series.items())


def _may_be_items(series: Any, catalogue: Catalogue) -> bool:
    """Whether its numbers name known items, and something speaks against their being ratings."""
    values, (lowest, highest) = np.array(series.tolist()), catalogue.range
    if catalogue.items.dtype == object or has_usual_name("rating", [str(series.name)]):
        return False
    if values.dtype.kind not in "iuf" or not np.isin(values, catalogue.items).any():
        return False
    is_column = isinstance(series.name, str) and values.dtype.kind != "f"
    is_off_scale = values.min() < lowest or values.max() > highest
    return bool(is_column or (is_off_scale and series.is_unique and not (values % 1).any()))
