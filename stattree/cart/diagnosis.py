"""Why a fit is a bare root, and what would split it. Each suggestion is tried before it is made."""

from dataclasses import replace
from typing import Any

from stattree.cart.design import code_predictors
from stattree.cart.fit import fit_frame
from stattree.data.formulas.frame import model_frame
from stattree.tree.model import Tree
from stattree.tree.settings import Parms

_SMALLER_CPS = (0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001, 0.00001, 0.0)
_SEGMENTS = "`stattree report` chooses its own settings, and tests the segments that it finds."


def why_no_split(tree: Tree, data: Any) -> str:
    """An explanation for the command line, which names its flags."""
    assert tree.formula is not None
    frame = model_frame(tree.formula, data, weights=tree.weights)
    design, root, control = (
        code_predictors(frame.predictors, frame.columns),
        tree.nodes[0],
        tree.control,
    )

    def refit(parms: Parms = tree.parms, **changes: Any) -> Tree:
        settings = replace(control, xval=0, maxcompete=0, **changes)
        return fit_frame(
            frame, method=tree.method, parms=parms, cost=tree.cost, control=settings, design=design
        )

    opening = "The tree has no split:"
    stump = refit(cp=-1.0, maxdepth=1)
    if (primary := stump.nodes[0].primary) is None:
        if len(refit(cp=-1.0, maxdepth=1, minsplit=2, minbucket=1).nodes) == 1:
            cause = (
                "the outcome is the same in every row"
                if root.risk <= 0
                else "no predictor tells rows of different outcomes apart"
            )
            return f"{opening} {cause}."
        return (
            f"{opening} its {root.n:,} rows allow none under minsplit {control.minsplit} and "
            f"minbucket {control.minbucket}. It would split with --minsplit 2 --minbucket 1."
        )

    name, remedies = tree.predictors[primary.variable].name, []
    if tree.method == "class" and stump.nodes[1].value == stump.nodes[2].value:
        cause = (
            f"both sides of the best one, on {name}, would still predict "
            f"{tree.classes[int(root.value) - 1]}, and rpart keeps only splits that cut the errors"
        )
    else:
        share = max(stump.nodes[0].complexity, 0.0)
        cause = (
            f"the best one, on {name}, removes {share:.2%} of the error, "
            f"and cp asks for more than {control.cp:.2%}"
        )
    if tree.method == "class" and min(root.details[1 : 1 + tree.n_classes]) > 0:
        prior = (1 / tree.n_classes,) * tree.n_classes
        if tree.n_classes in (2, 4, 5) and len(refit(replace(tree.parms, prior=prior)).nodes) > 1:
            remedies.append(f"--prior {','.join(map(str, prior))}")
    # A root's complexity only grows as cp falls, so one shallow fit serves every cp.
    reach = refit(cp=0.0, maxdepth=min(control.maxdepth, 6)).nodes[0].complexity
    cp = next((cp for cp in _SMALLER_CPS if cp < min(reach, control.cp)), None)
    is_enough = cp is not None and len(refit(cp=cp).nodes) > 1
    remedies.append(f"--cp {cp:g}" if is_enough else "--cp -1 --maxdepth 3")
    return f"{opening} {cause}. It would split with {', or with '.join(remedies)}. {_SEGMENTS}"
