"""Decision-tree segments with R's numbers, and significance tests that allow for the search."""

import functools as _functools
import typing as _typing

from stattree.version import __version__ as __version__

# To add a public name, add its line here, and nothing else. Editors read these imports, and
# `__getattr__` carries each out on first use, so that `import stattree` stays instant.
if _typing.TYPE_CHECKING:
    from stattree.analysis.classes.api import tariff_classes as tariff_classes
    from stattree.analysis.classes.result import TariffClasses as TariffClasses
    from stattree.analysis.comparison.api import compare as compare
    from stattree.analysis.comparison.result import Comparison as Comparison
    from stattree.analysis.confusion import ConfusionMatrix as ConfusionMatrix
    from stattree.analysis.confusion import confusion_matrix as confusion_matrix
    from stattree.analysis.crosscheck.api import crosscheck as crosscheck
    from stattree.analysis.crosscheck.result import Crosscheck as Crosscheck
    from stattree.analysis.diagnostics.hidden_factors import hidden_factors as hidden_factors
    from stattree.analysis.diagnostics.hidden_factors_result import HiddenFactors as HiddenFactors
    from stattree.analysis.diagnostics.ranking import FeatureRanking as FeatureRanking
    from stattree.analysis.diagnostics.ranking import rank_features as rank_features
    from stattree.analysis.diagnostics.stability import stability as stability
    from stattree.analysis.diagnostics.stability_result import Stability as Stability
    from stattree.analysis.goal import GoalCheck as GoalCheck
    from stattree.analysis.review.api import review as review
    from stattree.analysis.review.result import Review as Review
    from stattree.analysis.roc import Roc as Roc
    from stattree.analysis.roc import RocTest as RocTest
    from stattree.analysis.roc import roc as roc
    from stattree.analysis.roc import roc_test as roc_test
    from stattree.analysis.segments.api import node_tests as node_tests
    from stattree.analysis.segments.api import rule_tests as rule_tests
    from stattree.analysis.segments.api import segment as segment
    from stattree.analysis.segments.result import Segments as Segments
    from stattree.analysis.segments.verification import Verification as Verification
    from stattree.analysis.tables.api import factor_tables as factor_tables
    from stattree.analysis.tables.result import FactorTables as FactorTables
    from stattree.cart.fit import rpart as rpart
    from stattree.cart.fit import xpred as xpred
    from stattree.data import datasets as datasets
    from stattree.data.files.read import read_table as read_table
    from stattree.errors import DataError as DataError
    from stattree.errors import FormulaError as FormulaError
    from stattree.errors import MissingExtraError as MissingExtraError
    from stattree.errors import ModelError as ModelError
    from stattree.errors import StattreeError as StattreeError
    from stattree.interop.estimators import RpartClassifier as RpartClassifier
    from stattree.interop.estimators import RpartRegressor as RpartRegressor
    from stattree.interop.r_model import read_rpart as read_rpart
    from stattree.interop.sklearn_trees import from_sklearn as from_sklearn
    from stattree.report.combined import Combined as Combined
    from stattree.report.combined import combine as combine
    from stattree.stats.means import t_test as t_test
    from stattree.stats.multiplicity import p_adjust as p_adjust
    from stattree.stats.power import PowerCalculation as PowerCalculation
    from stattree.stats.power import power_prop_test as power_prop_test
    from stattree.stats.proportions import binom_test as binom_test
    from stattree.stats.proportions import prop_test as prop_test
    from stattree.stats.rates import poisson_test as poisson_test
    from stattree.stats.result import HypothesisTest as HypothesisTest
    from stattree.stats.tables import ChiSquaredTest as ChiSquaredTest
    from stattree.stats.tables import chisq_test as chisq_test
    from stattree.stats.tables import fisher_test as fisher_test
    from stattree.stats.tables import mcnemar_test as mcnemar_test
    from stattree.tree.model import Tree as Tree
    from stattree.tree.model import load_tree as load_tree
else:

    @_functools.cache
    def _homes() -> dict[str, str]:
        import ast

        lines = ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        imports = (line for line in lines if isinstance(line, ast.ImportFrom))
        return {name.name: line.module for line in imports for name in line.names}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(name for name in _homes() if not name.startswith("_"))
        if name not in _homes():
            raise AttributeError(f"module 'stattree' has no attribute {name!r}")
        return getattr(__import__(_homes()[name], fromlist=[name]), name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
