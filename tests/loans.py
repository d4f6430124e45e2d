"""The example table, and the columns of a comparison that do not depend on the clock."""

from pathlib import Path

import pandas as pd

LOANS = pd.read_csv(Path(__file__).parents[1] / "examples" / "loans.csv")
FIGURES = ["auc", "accuracy", "note"]
