"""A tariff that misses one segment, reviewed on the synthetic motor book."""

from dataclasses import replace

from stattree.analysis.review.api import review
from stattree.analysis.review.result import Review
from stattree.data import datasets
from stattree.messages import say


def run() -> Review:
    book = datasets.motor_claims().rename(columns={"expected": "tariff"})
    formula = "claims ~ driver_age + region + body + use + power + mileage"
    result = review(formula, book, expected="tariff", exposure="exposure", by="start_date")
    note = say(
        "The data is synthetic. Its tariff misses the risk of powerful cars in business use."
    )
    return replace(result, segments=replace(result.segments, notes=(note, *result.notes)))
