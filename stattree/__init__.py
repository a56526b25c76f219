"""Decision-tree segments with R's numbers, and significance tests that allow for the search."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `import stattree` and `stattree --help` stay instant.
_HOMES = {
    "StattreeError": "errors",
    "read_table": "data.files.read",
    "binom_test": "stats.proportions",
    "prop_test": "stats.proportions",
    "power_prop_test": "stats.power",
    "chisq_test": "stats.tables",
    "fisher_test": "stats.tables",
    "mcnemar_test": "stats.tables",
    "poisson_test": "stats.rates",
    "t_test": "stats.means",
    "p_adjust": "stats.multiplicity",
    "Tree": "tree.model",
    "load_tree": "tree.storage",
    "rpart": "cart.fit",
    "xpred": "cart.fit",
    "RpartClassifier": "interop.estimators",
    "RpartRegressor": "interop.estimators",
    "from_sklearn": "interop.sklearn_trees",
    "read_rpart": "interop.r_model",
    "confusion_matrix": "analysis.confusion",
    "roc": "analysis.roc",
    "roc_test": "analysis.roc",
    "segment": "analysis.segment",
    "node_tests": "analysis.node_tests",
    "rule_tests": "analysis.stated",
    "crosscheck": "analysis.crosscheck.api",
    "stability": "analysis.stability",
    "hidden_factors": "analysis.hidden",
    "rank_features": "analysis.ranking",
    "compare": "analysis.comparison.api",
}

__all__ = ["datasets", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return importlib.import_module("stattree.data.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'stattree' has no attribute {name!r}")
    return getattr(importlib.import_module(f"stattree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
