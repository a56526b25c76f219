"""A holdout that holds the training data's policies again, as next year's book does.

A policy that was unlucky in one year is a little more likely to be so in the next. If a node's two
scores have the correlation r, chance alone carries r times the training score into the holdout,
and the test takes that off.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.outcomes.contrast import Whole, contrast
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.outcomes.sums import Places, Sums, parent_places, roll_up
from stattree.analysis.sources.overlap import lookalikes, unit_codes
from stattree.analysis.sources.sample import Sample
from stattree.analysis.study.study import Study
from stattree.data.formulas.syntax import columns_of
from stattree.messages import named, say
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree

# Residuals are taken from the mean of a node of at least this many rows.
_ROWS_TO_CENTRE = 50
# Rows that are only alike count as renewals if this many match, or their link is this plain.
_MATCHED_SHARE, _LEAST_SCORE = 0.2, 3


@dataclass(frozen=True, eq=False)
class YearLink:
    """`units` are in both tables, and their residuals have this `correlation`.

    For each table and node, `shared` is the base of those units, out of `known`.
    """

    identifier: str | None
    units: int
    correlation: float
    shared: Floats
    known: Floats
    outcome: Outcome
    training: Sums

    @property
    def overall(self) -> float:
        return self.correlation * float(_share(self.shared[:, 0], self.known[:, 0]))

    def carried(self, whole: Places, name: Whole) -> Floats:
        """The signed normal score that each node's training luck gives it in the holdout."""
        shared, known, base = self.shared, self.known, self.training["base"]
        own = _share(shared, known)
        rest = _share(shared[:, whole] - shared, known[:, whole] - known)
        mixed = np.maximum(own, own + (rest - own) * base / base[whole].clip(1e-300))
        chosen = contrast(self.outcome.relative, self.training, whole, name)
        score = np.nan_to_num(np.sign(chosen.z) * chosen.normal_score)
        # The correlation is itself an estimate, so its standard error is added.
        return np.asarray(np.clip(self.correlation + self.units**-0.5, 0, 1) * mixed * score)

    def discounted(
        self, p_value: Floats, outcome: Outcome, held: Sums, whole: Places, name: Whole
    ) -> Floats:
        """The holdout's p-values, once their scores have lost what was carried over."""
        carried = np.sign(contrast(outcome, held, whole, name).z) * self.carried(whole, name)
        score = -special.ndtri(p_value / 2) - np.maximum(carried, 0)
        return np.asarray(np.clip(2 * special.ndtr(-score), p_value, 1))

    @property
    def note(self) -> str:
        facts = {"count": self.units, "correlation": self.correlation}
        if self.identifier:
            return say(
                "{count:,} values of {name} are in both tables, and their outcomes have a "
                "correlation of {correlation:.2f}. The holdout's tests allow for that.",
                name=named(self.identifier),
                **facts,
            )
        return say(
            "{count:,} of the holdout's rows match a training row in every predictor, and their "
            "outcomes have a correlation of {correlation:.2f}. The holdout's tests allow for that.",
            **facts,
        )


def _share(shared: Floats, known: Floats) -> Floats:
    """The geometric mean of the two tables' shares."""
    return np.asarray(np.sqrt((shared / known.clip(1e-300)).clip(0, 1).prod(axis=0)))


def find_link(study: Study, tree: Tree, training: Sums) -> YearLink | None:
    """Units are matched by their identifier or, if that shows less, by their predictors."""
    assert study.holdout is not None
    sides = [study.training.sample(), study.holdout.sample()]
    parent = parent_places([node.number for node in tree.nodes])
    places = [tree.locate(side.data, unseen="code")[side.rows.positions] for side in sides]
    residuals = [_residuals(side, at, parent) for side, at in zip(sides, places, strict=True)]

    def link(codes: list[Places], identifier: str | None) -> YearLink:
        """A row whose code is -1 cannot be matched. The others stand for it."""
        size = max(code.max() for code in codes) + 2
        is_shared = np.all([np.bincount(code + 1, minlength=size) > 0 for code in codes], axis=0)
        is_shared[0] = False
        totals, shared, known = [], [], []
        for side, other, code, at, own in zip(
            sides, sides[::-1], codes, places, residuals, strict=True
        ):
            totals.append(np.bincount(code + 1, own, size)[is_shared])
            base = side.rows.weighted(side.rows.or_ones(side.rows.base))
            # A sample of the other table holds only its share of the matches.
            matched = np.bincount(at, base * is_shared[code + 1], len(parent)) / other.share
            shared.append(roll_up(matched, parent))
            known.append(roll_up(np.bincount(at, base * (code >= 0), len(parent)), parent))
        spread = np.sqrt(totals[0] @ totals[0]) * np.sqrt(totals[1] @ totals[1])
        correlation = float(totals[0] @ totals[1] / spread) if spread else 0.0
        counts = np.array(shared), np.array(known)
        return YearLink(identifier, len(totals[0]), correlation, *counts, study.outcome, training)

    links = []
    if study.identifier:
        links.append(link(unit_codes(sides, study.identifier), study.identifier))
    # Cells of summarised rows match in every year, and are alike for reasons other than luck.
    are_cells = study.outcome.trials or study.outcome.dispersion is not None
    if not (links and links[0].units) and not are_cells:
        used = {name for variable in study.variables for name in columns_of(variable)}
        names = [name for name in study.shared_columns if name in used]
        for place, keys in enumerate(lookalikes(sides, names)):
            codes = _one_to_one(keys)
            found = link(codes, None)
            is_common = found.units > _MATCHED_SHARE * min(map(len, codes))
            is_telling = place == 0 and np.mean(codes[0] >= 0) > 0.9
            if (is_common and is_telling) or found.correlation * found.units**0.5 > _LEAST_SCORE:
                links.append(found)
    return max(
        (each for each in links if each.units),
        key=lambda each: each.overall,
        default=None,
    )


def _one_to_one(keys: list[np.ndarray]) -> list[Places]:
    """Codes of the keys that neither table repeats."""
    group, distinct = pd.factorize(np.concatenate(keys))
    codes = np.split(group, [len(keys[0])])
    most = np.max([np.bincount(code, minlength=len(distinct)) for code in codes], axis=0)
    return [np.where(most[code] == 1, code, -1) for code in codes]


def _residuals(side: Sample, places: Places, parent: Places) -> Floats:
    """About each row's own segment, so that a real difference does not pass for a link."""
    rows = side.rows
    terms = rows.or_ones(rows.repeats), rows.weighted(rows.value)
    base = rows.weighted(rows.or_ones(rows.base))
    n, actual, total = (
        roll_up(np.bincount(places, x, len(parent)), parent) for x in (*terms, base)
    )
    mean = np.full(len(parent), actual[0] / total[0])
    for place in range(1, len(parent)):
        is_large = n[place] >= _ROWS_TO_CENTRE
        mean[place] = actual[place] / total[place] if is_large else mean[parent[place]]
    return np.asarray(terms[1] - mean[places] * base)
