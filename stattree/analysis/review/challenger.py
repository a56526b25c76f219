"""A second model against the tariff: overall, and in the segments where the two disagree."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stattree.analysis.outcomes.reading import numbers_in, refuse
from stattree.analysis.review.proof import Contest, contest, deviances, paired_error, two_sided_p
from stattree.analysis.search.growth import plan_growth
from stattree.analysis.sources.sample import Sample
from stattree.analysis.study.study import Study
from stattree.cart.fit import fit_frame
from stattree.data.formulas.syntax import Expression, deparse
from stattree.stats.multiplicity import p_adjust
from stattree.tree.rules import node_rules
from stattree.tree.settings import make_control

_DEPTH, _CP, _LEAST_SHARE = 3, 0.02, 0.02


@dataclass(frozen=True, eq=False)
class Challenge:
    """`overall.gain` is positive where the challenger does better. `segments` share no rows."""

    name: str
    overall: Contest
    segments: pd.DataFrame
    short_rules: tuple[str, ...]


def challenge(study: Study, sample: Sample, column: Expression) -> Challenge:
    """The segments come from the two predictions alone, so plain tests of them hold."""
    rows, options, name = sample.rows, study.options, deparse(column)
    second = numbers_in(sample.data, column, "challenger")
    is_unusable = np.zeros(len(second), bool)
    is_unusable[rows.positions] = ~((second > 0) & np.isfinite(second))[rows.positions]
    refuse(is_unusable, f"The challenger {name!r} is missing, infinite or not above 0")
    second, first = second[rows.positions], rows.or_ones(rows.base)
    if rows.outcome.trials:
        second = second / numbers_in(sample.data, rows.outcome.trials, "trials")[rows.positions]

    frame = plan_growth(sample.data, rows, study.variables, {}).frame
    disagreement = replace(frame.response, kind="numeric", values=np.log(second / first).round(9))
    frame = replace(frame, response=disagreement, weights=rows.weighted(first))
    least = max(round(_LEAST_SHARE * len(rows)), 1)
    control = make_control(
        {"maxdepth": _DEPTH, "cp": _CP, "xval": 0, "minbucket": least, "maxcompete": 0}
    )
    tree = fit_frame(frame, method="anova", control=control)
    where = tree.locate(sample.data, unseen="code")[rows.positions]
    rules, gains = node_rules(tree, sample.data), deviances(rows, first) - deviances(rows, second)

    records, short_rules = [], []
    for place, node in enumerate(tree.nodes):
        if node.is_leaf and (members := where == place).any():
            totals = (rows.weighted(x)[members].sum() for x in (rows.value, first, second))
            gain, count = gains[members].sum(), rows.take(members).count
            p_value = two_sided_p(gain, paired_error(rows, gains, members))
            records.append((rules.exact[node.number], count, *totals, gain, p_value))
            short_rules.append(rules.short[node.number])
    names = ["rule", "n", "actual", "expected", "challenger", "gain", "p_value"]
    table = pd.DataFrame(records, columns=names)
    table.insert(5, "ratio", table["challenger"] / table["expected"])
    table["p_adjusted"] = p_adjust(table["p_value"].to_numpy())
    winner = np.where(table["gain"] > 0, "challenger", "expected")
    table["better"] = np.where(table["p_adjusted"] <= options.alpha, winner, "neither")
    return Challenge(name, contest(rows, second, options.conf_level), table, tuple(short_rules))
