"""Every error that stattree raises about its input. The command line turns them into status 2."""

import importlib
from types import ModuleType


class StattreeError(ValueError):
    """Bad input, with a message that names the cause and, where there is one, the remedy."""


class DataError(StattreeError):
    """A file or table cannot be used as it is."""


class FormulaError(StattreeError):
    """A formula or rule is malformed, unsupported or names a column that is not there."""


class ModelError(StattreeError):
    """A saved or foreign model cannot be read."""


class MissingExtraError(StattreeError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}, which did not load ({error}). "
            f'Install stattree with its "{extra}" extra: pip install ".[{extra}]" in a clone.'
        ) from error
