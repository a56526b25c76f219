"""How far a holdout is independent of the tree that it tests."""

from dataclasses import dataclass

import numpy as np

from stattree.analysis.outcomes.sums import Sums
from stattree.analysis.segments.facts import Holdout, Origin
from stattree.analysis.segments.renewals import YearLink, find_link
from stattree.analysis.study.study import Study, copies_reason, in_the_holdout
from stattree.messages import say
from stattree.tree.model import Tree

_MOST_MISCOUNTED = 0.02
# Copies that correlate the two tables by less than this move no score by more than 0.01.
_NEGLIGIBLE = 0.002


@dataclass(frozen=True)
class Standing:
    """`dependence` is why the tree has seen the holdout's rows, if it has or may have."""

    holdout: Holdout
    dependence: str | None = None
    link: YearLink | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def assess_holdout(
    study: Study, tree: Tree, origin: Origin, training: Sums, held: Sums
) -> Standing:
    assert study.holdout is not None
    count = int(held["n"][0])
    if share := study.holdout_share:
        facts = {"percent": 100 * share, "count": count}
        text = say("a random {percent:.3g}% of the rows ({count:,} rows)", **facts)
        if study.outcome.cluster:
            text = say("a random {percent:.3g}% of the clusters ({count:,} rows)", **facts)
        seen = say("the tree was grown before the share was set aside (segment does that first)")
        return Standing(Holdout(text, share), None if origin == "segment" else seen)
    with in_the_holdout():
        own = study.holdout.reconcile(study.shared_columns)
    holdout = Holdout(say("a second table ({count:,} rows)", count=count), None, own)
    copies = study.count_copies()
    if copies > _NEGLIGIBLE * np.sqrt(count * training["n"][0]):
        return Standing(holdout, copies_reason(copies))
    if origin != "segment" and (reason := _grown_elsewhere(study, tree, training, held)):
        return Standing(holdout, reason)
    link = find_link(study, tree, training)
    warning = say(
        "{count:,} of the holdout's rows are also in the training data. They are too few to make "
        "a finding.",
        count=copies,
    )
    return Standing(holdout, None, link, (link.note,) if link else (), (warning,) * bool(copies))


def _grown_elsewhere(study: Study, tree: Tree, training: Sums, held: Sums) -> str | None:
    """Why a given tree cannot have grown on the training rows alone, if it cannot."""
    fitted = np.array([node.n for node in tree.nodes])
    account = study.training.reconcile([])
    if fitted[0] > max(account.rows_read, training["n"][0]):
        return say(
            "the tree was grown on {fitted:,} rows, and the training data has only {count:,}",
            fitted=int(fitted[0]),
            count=account.rows_read,
        )
    if len(fitted) == 1 or np.array_equal(fitted, training["n"]):
        return None
    if np.array_equal(fitted, held["n"]):
        return say("the tree's own counts are those of the holdout")
    miscounted = np.abs(fitted / training["n"].clip(1) - 1) > _MOST_MISCOUNTED
    if fitted[0] == training["n"][0] and miscounted.mean() > 0.5:
        return say("the tree's own counts show that other rows grew it than the training data")
    return None
