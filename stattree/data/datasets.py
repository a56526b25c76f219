"""Example data: two public sets, and two synthetic books of motor insurance."""

from importlib.resources import files
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stattree.data.collation import sort_levels
from stattree.errors import DataError

__all__ = ["german_credit", "iris", "motor_claims", "renewal"]

# Cover up to this many yen is low. It lies midway between two of the amounts on sale.
_LOW_COVER = 1_325_000
# Low grade, low cover, policies, non-renewals: 12% in the first group and 4.5% in the second.
_RENEWAL_GROUPS = ((True, True, 1_457, 175), (True, False, 537, 24), (False, None, 7_714, 342))
_JAPANESE = {
    "grade": "等級",
    "vehicle_cover": "車両保険金額",
    "vehicle_class": "用途車種",
    "insurer_code": "保険会社コード",
    "driver_age": "年齢",
    "vehicle_age": "車齢",
    "payment": "払込方法",
    "region": "地域",
    "non_renewal": "非継続",
    "kei": "軽自動車",
    "compact": "小型乗用車",
    "standard": "普通乗用車",
    "van": "貨物車",
    "annual": "一時払",
    "monthly": "月払",
    "north": "北日本",
    "east": "東日本",
    "west": "西日本",
    "south": "南日本",
}


def german_credit() -> pd.DataFrame:
    """1,000 loans, of which `Good.Loan` calls 300 BadLoan and 700 GoodLoan.

    Hans Hofmann's Statlog (German Credit Data), from the UCI Machine Learning Repository
    (doi:10.24432/C5NC77, CC BY 4.0).

    Returns
    -------
    DataFrame
        A row a loan.

    Examples
    --------
    >>> import stattree as st
    >>> len(st.datasets.german_credit())
    1000
    """
    return _packaged("german_credit")


def iris() -> pd.DataFrame:
    """Anderson's 150 irises of three `Species` (Fisher, 1936), with R's values and names.

    Returns
    -------
    DataFrame
        A row a flower.

    Examples
    --------
    >>> import stattree as st
    >>> st.datasets.iris().shape
    (150, 5)
    """
    return _packaged("iris")


def _packaged(name: str) -> pd.DataFrame:
    with (files("stattree.data") / "examples" / f"{name}.csv.gz").open("rb") as file:
        frame = pd.read_csv(file, compression="gzip", na_filter=False)
    for column in frame.columns:
        if frame[column].dtype.kind not in "if":
            frame[column] = pd.Categorical(frame[column], sort_levels(frame[column].unique()))
    return frame


def renewal(language: Literal["en", "ja"] = "en") -> pd.DataFrame:
    """A synthetic motor book with the totals of a published Japanese study of renewals.

    Of 9,708 policies, 541 have `non_renewal` = 1. Discount grades 1 to 9 (of 20) hold 199 of
    1,994. Among those, vehicle cover up to 1,325,000 yen has 12% against 4.5%. No other column
    matters. With `language="ja"` names and levels are Japanese, and the outcome is `非継続`.

    Parameters
    ----------
    language
        "en" or "ja".

    Returns
    -------
    DataFrame
        A row a policy.

    Examples
    --------
    >>> import stattree as st
    >>> int(st.datasets.renewal()["non_renewal"].sum())
    541
    """
    if language not in ("en", "ja"):
        raise DataError(f'The language must be "en" or "ja", not {language!r}.')
    # Only the legacy generator promises the same numbers in every version of NumPy.
    random = np.random.RandomState(1)
    covers = np.arange(50_000, 5_000_001, 50_000)
    cover_shares = covers**1.5 * np.exp(-covers / 450_000)
    grades = np.arange(1, 21)
    grade_shares = np.array([1, 1, 2, 3, 4, 14, 14, 13, 12, *[10] * 10, 70], dtype=float)
    groups = []
    for low_grade, low_cover, size, events in _RENEWAL_GROUPS:
        on_sale = True if low_cover is None else (covers <= _LOW_COVER) == low_cover
        group = {
            "grade": _draw(random, grades, grade_shares * ((grades <= 9) == low_grade), size),
            "vehicle_cover": _draw(random, covers, cover_shares * on_sale, size),
            "non_renewal": (np.arange(size) < events).astype(np.int64),
        }
        groups.append(pd.DataFrame(group))
    book = pd.concat(groups).sample(frac=1, random_state=random, ignore_index=True)
    size, outcome = len(book), book.pop("non_renewal")
    book = book.assign(
        vehicle_class=_factor(random, size, {"kei": 36, "compact": 30, "standard": 28, "van": 6}),
        insurer_code=_factor(random, size, {"A": 34, "B": 27, "C": 22, "D": 11, "E": 6}),
        driver_age=np.round(random.triangular(18, 48, 85, size)).astype(np.int64),
        vehicle_age=random.binomial(20, 0.3, size).astype(np.int64),
        payment=_factor(random, size, {"annual": 40, "monthly": 60}),
        region=_factor(random, size, {"north": 15, "east": 40, "west": 32, "south": 13}),
        non_renewal=outcome,
    )
    if language == "en":
        return book
    for name in ("vehicle_class", "payment", "region"):
        book[name] = book[name].cat.rename_categories(_JAPANESE)
    return book.rename(columns=_JAPANESE)


def motor_claims() -> pd.DataFrame:
    """A synthetic motor book: one to four policy years for each of 8,000 `policyholder`s.

    `exposure` is in years, `claims` is their count and `amount` their total cost. `expected` is a
    tariff's claim count, which knows of young drivers and of the region. It misses one segment:
    business use with `power` of 110 kW or more has twice the claims. Claims on SUVs cost half as
    much again. Policyholders differ in ways that no column shows, and `mileage` has gaps.

    Returns
    -------
    DataFrame
        A row a policy year.

    Examples
    --------
    >>> import stattree as st
    >>> st.datasets.motor_claims()["policyholder"].nunique()
    8000
    """
    random = np.random.RandomState(1)
    people = 8_000
    holders = pd.DataFrame(
        {
            "policyholder": [f"P{number:05d}" for number in range(1, people + 1)],
            "start_date": np.datetime64("2021-01-01", "us")
            + random.randint(0, 365, people).astype("timedelta64[D]"),
            "driver_age": np.round(random.triangular(18, 35, 82, people)).astype(np.int64),
            "region": _factor(random, people, {"city": 30, "suburb": 45, "rural": 25}),
            "body": _factor(random, people, {"hatchback": 40, "sedan": 35, "SUV": 25}),
            "use": _factor(random, people, {"private": 70, "business": 30}),
            "power": 5 * np.round(random.triangular(8, 17, 36, people)).astype(np.int64),
            "mileage": 500 * np.round(random.gamma(6, 4, people) + 2),
            "proneness": random.gamma(3, 1 / 3, people),
        }
    )
    holders.loc[random.rand(people) < 0.06, "mileage"] = np.nan
    book = holders.loc[holders.index.repeat(random.randint(1, 5, people))]
    year = book.groupby(level=0).cumcount().to_numpy()
    is_last_year = ~book.index.duplicated(keep="last")
    book = book.reset_index(drop=True)
    size = len(book)
    book["start_date"] += (365 * year).astype("timedelta64[D]")
    book["driver_age"] += year
    ends_early = is_last_year & (random.rand(size) < 0.6)
    book["exposure"] = np.where(ends_early, np.round(random.uniform(0.05, 1, size), 2), 1.0)

    tariff = 0.11 * np.where(book["driver_age"] < 28, 1.8, 1)
    tariff *= np.array([1.3, 1.0, 0.75])[book["region"].cat.codes]
    book["expected"] = np.round(tariff * book["exposure"], 5)
    missed = np.where((book["use"] == "business") & (book["power"] >= 110), 2, 1)
    claims = random.poisson(book["expected"] * missed * book.pop("proneness")).astype(np.int64)
    mean_cost = np.where(book["body"] == "SUV", 3_000, 2_000)
    book["claims"] = claims
    book["amount"] = np.round(random.gamma(1.5 * claims, mean_cost / 1.5), 2)
    return book


def _draw(
    random: np.random.RandomState, values: NDArray[Any], shares: NDArray[Any], size: int
) -> NDArray[np.int64]:
    return random.choice(values, size, p=shares / shares.sum()).astype(np.int64)


def _factor(
    random: np.random.RandomState, size: int, shares: dict[str, int]
) -> "pd.Categorical[Any]":
    codes = _draw(random, np.arange(len(shares)), np.array(list(shares.values())), size)
    return pd.Categorical.from_codes(codes, pd.Index(list(shares)))
