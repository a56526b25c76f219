"""`tariff_classes`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stattree.analysis.classes.grouping import ClassLimits, Direction, choose_classes
from stattree.analysis.classes.partition import branch_of_classes
from stattree.analysis.classes.result import TariffClasses
from stattree.analysis.outcomes.contrast import contrast
from stattree.analysis.outcomes.sums import Places, parent_places, roll_up
from stattree.analysis.search.growth import plan_growth
from stattree.analysis.search.lookahead.divisions import BinSums
from stattree.analysis.search.lookahead.scores import Scanner, Shape
from stattree.analysis.search.lookahead.search import LookaheadSearch
from stattree.analysis.search.lookahead.tree import TreeBuilder
from stattree.analysis.search.lookahead.verdicts import describe_search, verdicts_at
from stattree.analysis.segments.pipeline import Proposal, judge
from stattree.analysis.study.study import Study, open_study
from stattree.cart.folds import DEFAULT_SEED
from stattree.data.formulas.formula import parse_formula
from stattree.errors import FormulaError, StattreeError
from stattree.stats import arguments
from stattree.stats.intervals import Floats
from stattree.tree.model import Tree
from stattree.tree.nodes import LEFT, NOWHERE, RIGHT, lineage

MOST_CLASSES = 50


def tariff_classes(
    formula: str,
    data: Any,
    *,
    max_classes: int = 8,
    min_exposure: float | None = None,
    monotone: bool | str = False,
    event: Any = None,
    outcome: str | None = None,
    exposure: Any = None,
    expected: Any = None,
    against: str | None = None,
    cluster: Any = None,
    weights: Any = None,
    trials: Any = None,
    premium: Any = None,
    cap: float | None = None,
    spread_excess: bool = False,
    by: Any = None,
    holdout: Any = None,
    alpha: float = 0.05,
    conf_level: float = 0.95,
    seed: int = DEFAULT_SEED,
    simulations: int | None = None,
) -> TariffClasses:
    """Band a number, or group a factor's levels, into the fewest classes that really differ.

    Parameters
    ----------
    formula : the outcome and one variable, as in "claims ~ postcode"
    data : as for `segment`
    max_classes : the most classes
    min_exposure : the least exposure in a class; without an exposure, its least expected outcome,
        premium, weight or number of rows
    monotone : "increasing", "decreasing", or True for whichever fits better
    event, outcome, exposure, expected, against, cluster, weights, trials : as for `segment`
    premium, cap, spread_excess, by, holdout : as for `segment`
    alpha, conf_level, seed, simulations : as for `segment`

    Returns
    -------
    TariffClasses, whose `table` has a row for each class. Noise gives one class.

    >>> import stattree as st
    >>> motor = st.datasets.motor_claims()
    >>> st.tariff_classes("claims ~ driver_age", motor, exposure="exposure").table["rule"].tolist()
    ['driver_age < 28', 'driver_age ≥ 28']
    """
    keywords = dict(locals())
    most = arguments.number(max_classes, "max_classes")
    if most % 1 or not 1 <= most <= MOST_CLASSES:
        raise StattreeError(f"max_classes must be a whole number from 1 to {MOST_CLASSES}.")
    least = 0.0 if min_exposure is None else arguments.number(min_exposure, "min_exposure")
    if not 0 <= least < math.inf:
        raise StattreeError("min_exposure must be 0 or more.")
    directions: tuple[Direction, ...] = ("increasing", "decreasing")
    if monotone is not True:
        wanted = monotone and arguments.choice(monotone, directions, "monotone")
        directions = tuple(each for each in directions if each == wanted)
    with open_study(parse_formula(formula), data, keywords) as study:
        if len(study.variables) != 1:
            raise FormulaError('tariff_classes takes one variable, as in "claims ~ postcode".')
        return _classify(study, ClassLimits(int(most), 1, least, directions))


def _classify(study: Study, limits: ClassLimits) -> TariffClasses:
    sample, options = study.training.sample(), study.options
    growth = plan_growth(sample.data, sample.rows, study.variables, {})
    predictor, codes = growth.frame.predictors[0], growth.design.codes
    is_ordered = predictor.kind != "factor"
    if limits.directions and not is_ordered:
        raise StattreeError(f"The levels of {predictor.name!r} have no order to be monotone in.")
    search = LookaheadSearch(growth.frame, codes, growth.rows, growth.control)
    variable, size = search.variables.index(0), len(search.rows)
    scanner = Scanner(search.bins, search.rows, np.arange(size), growth.control.minbucket)
    tested = search.tester(scanner, options)(scanner, options.alpha, None)
    step = tested.step if tested else None

    bins = search.bins.fine[variable].astype(np.intp)
    is_missing = (codes[0] < 0)[search.order]
    if is_ordered:
        bins[is_missing] = bins.max() + 1
    present, item = np.unique(bins, return_inverse=True)
    sums = BinSums.of(scanner, variable, item)
    limits = replace(limits, least_rows=growth.control.minbucket)
    of_item, credible = np.zeros(len(present), np.intp), np.zeros(len(present))
    p_value, apart = step.p_value if step else 1.0, None
    if step and p_value <= options.alpha and limits.most > 1:
        if is_ordered and is_missing.any():
            of_item, apart = _with_missing(sums, limits, study, step.critical * step.score)
            credible = sums.residual
        else:
            is_band = tested and tested.candidates.shape[step.candidate] == Shape.BAND
            limits = replace(limits, least=3 if is_band else 2)
            classes = choose_classes(sums, is_ordered, limits, options.alpha, options.seed)
            of_item, credible = classes.of_bin, classes.credible

    of_row = np.empty(size, np.intp)
    of_row[search.order] = of_item[item]
    means = np.bincount(of_item, credible) / np.bincount(of_item, sums.base)
    default = int(np.abs(means[:apart]).argmin())
    tree = TreeBuilder(growth, search).build(branch_of_classes(variable, of_item[item], apart))
    leaf_of = tree.locate()[np.unique(of_row, return_index=True)[1]]
    tree = _with_default(tree, tree.nodes[leaf_of[default]].number)

    counted, parent = study.training.count(tree), parent_places([n.number for n in tree.nodes])
    raw, trusted, base = (
        roll_up(np.bincount(leaf_of[of_item], term, len(parent)), parent)
        for term in (sums.residual, credible, sums.base)
    )
    against = contrast(study.outcome, counted.sums, np.zeros(len(parent), np.int64))
    critical = np.full(len(parent), plain := -special.ndtri(options.alpha / 2))
    with np.errstate(invalid="ignore", divide="ignore"):
        chance = np.nan_to_num(np.clip(1 - trusted / raw, 0, 1) * against.normal_score)
    if step:
        critical[1:] = np.maximum(plain + chance[1:], step.critical * step.score)
    corrected = against.estimate[0] + trusted / base
    adjustment = describe_search(step, options, search.description)
    p_split = np.full(len(parent), p_value)
    verdicts = verdicts_at(
        critical, p_split, corrected, study.outcome, counted.sums, options, adjustment
    )
    segments = judge(study, Proposal("segment", counted, tree, verdicts=verdicts))

    level = against.estimate[0]
    relativities: Floats = (
        corrected[leaf_of] / level if level > 0 else np.full(len(leaf_of), np.nan)
    )
    levels = _levels(tree, codes[0][search.order], item, scanner, of_item, credible, level)
    nodes = [tree.nodes[place].number for place in leaf_of]
    p_value = max(p_value, verdicts.p_floor[0])
    return TariffClasses.of(segments, nodes, relativities, default + 1, p_value, levels)


def _with_missing(
    sums: BinSums, limits: ClassLimits, study: Study, critical: float
) -> tuple[Places, int | None]:
    """Missing numbers join the nearest band, or are a class if they differ from even that one."""
    known, options = sums.take(slice(None, -1)), study.options
    gap = sums.residual[-1] / sums.base[-1]
    known = replace(
        known, residual=known.residual + known.base * sums.residual[-1] / known.base.sum()
    )
    for most in (limits.most, limits.most - 1):
        classes = choose_classes(
            known, True, replace(limits, most=most, least=1), options.alpha, options.seed
        )
        base, residual, variance = (
            np.bincount(classes.of_bin, term[:-1])
            for term in (sums.base, sums.residual, sums.variance)
        )
        z = np.abs(residual / base - gap) / np.sqrt(
            variance / base**2 + sums.variance[-1] / sums.base[-1] ** 2
        )
        is_large = (
            sums.count[-1] >= limits.least_rows and sums.exposure[-1] >= limits.least_exposure
        )
        if z.min() < critical or not is_large:
            return np.append(classes.of_bin, np.abs(residual / base - gap).argmin()), None
        if len(classes) < limits.most:
            break
    return np.append(classes.of_bin, len(classes)), len(classes)


def _with_default(tree: Tree, default: int) -> Tree:
    """Send a new level, and a missing value that no row had, to the default class."""
    nodes, path, first = [], lineage(default), tree.nodes[0].primary
    for node in tree.nodes:
        if split := node.primary:
            side = RIGHT if node.number in path and path[node.depth + 1] % 2 else LEFT
            split = replace(split, missing=split.missing if split.count < node.n else side)
            if split.sides and first and first.sides:
                sides = np.where(np.array(first.sides) == NOWHERE, side, split.sides)
                split = replace(split, sides=tuple(sides.tolist()), unseen=side)
            node = replace(node, primary=split)
        nodes.append(node)
    return replace(tree, nodes=tuple(nodes))


def _levels(
    tree: Tree,
    codes: Places,
    item: Places,
    scanner: Scanner,
    of_item: Places,
    credible: Floats,
    level: float,
) -> pd.DataFrame | None:
    """A row for each level of a factor that has rows."""
    if not (predictor := tree.predictors[0]).is_factor:
        return None
    present, first, own = np.unique(codes, return_index=True, return_inverse=True)
    each = BinSums.of(scanner, 0, own)
    shrunk = each.credible_residuals() if credible.any() else 0 * each.base
    with np.errstate(invalid="ignore", divide="ignore"):
        figures = {
            "n": each.count.astype(np.int64),
            "exposure": each.exposure,
            "actual": each.residual + level * each.base,
            "estimate": level + each.residual / each.base,
            "credibility": each.credibility() * credible.any(),
            "relativity": 1 + shrunk / each.base / level,
        }
    names = [predictor.levels[code] if code >= 0 else None for code in present]
    return pd.DataFrame({"level": names, "class": of_item[item[first]] + 1, **figures})
