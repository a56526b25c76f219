"""Cuts that scikit-learn places differently when its scaler computes in single precision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class ScaledCuts:
    """Each of a variable's `cuts`, beside the least float32 that a float32 scaler sends right.

    The scaler works in float32 only if all its `columns` fit into that type.
    """

    columns: tuple[str, ...]
    cuts: tuple[tuple[float, float], ...]

    def route(
        self, values: NDArray[np.float64], name: str, frame: pd.DataFrame
    ) -> NDArray[np.float64]:
        """Values that fall on the side of each cut to which the pipeline sends the column's."""
        dtypes = {
            str(column): getattr(dtype, "numpy_dtype", dtype)
            for column, dtype in frame.dtypes.items()
        }
        if dtypes.get(name) != np.float32:
            return values
        exact = values.astype(np.float32).astype(np.float64)
        if not all(_fits_float32(dtypes.get(column, dtypes[name])) for column in self.columns):
            return exact
        cuts, singles = np.array(sorted(self.cuts)).T
        passed = np.searchsorted(singles, exact, side="right")
        lowest = np.append(-np.inf, cuts)[passed]
        highest = np.append(np.nextafter(cuts, -np.inf), np.inf)[passed]
        routed: NDArray[np.float64] = np.clip(exact, lowest, highest)
        return routed


def _fits_float32(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32)
