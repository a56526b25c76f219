"""What a review found, before any of it is worded."""

from dataclasses import dataclass

import pandas as pd

from stattree.analysis.review.challenger import Challenge
from stattree.analysis.review.proof import Contest
from stattree.analysis.search.verdicts import Adjustment
from stattree.analysis.segments.result import Segments
from stattree.tree.model import Tree


@dataclass(frozen=True, eq=False, repr=False)
class ReviewFacts:
    """`proof` sets the corrected tariff against the old one, on rows that chose nothing: those of
    a holdout, or of so many `folds`. `segments` has the rule of each row of `table`, recounted."""

    _table: pd.DataFrame
    proof: Contest
    folds: int
    challenge: Challenge | None
    segments: Segments
    adjustment: Adjustment
    warnings: tuple[str, ...]
    _short_rules: tuple[str, ...]
    _variables: tuple[tuple[str, ...], ...]
    _tree: Tree
    """Any tree of the predictors, which tells how they were read."""
    _kinds: dict[str, str]
    _are_chances: bool

    @property
    def table(self) -> pd.DataFrame:
        """A row for each class or cell of each correction. docs/review.md lists the columns."""
        return self._table.copy()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.segments.notes
