"""Write memo.html beside this script: two results and the author's own words in one document."""

from pathlib import Path

import stattree as st

book = st.datasets.motor_claims()
# A flat premium that would give a loss ratio of 65%.
book["earned"] = book["exposure"] * book["amount"].sum() / book["exposure"].sum() / 0.65
factors = "driver_age + use + body + power + region"
st.combine(
    "This memo checks the tariff of a synthetic motor book, by claim count and then by cost.",
    st.segment(f"claims ~ {factors}", book, exposure="exposure", expected="expected"),
    "The tariff needs a loading for powerful cars in business use.",
    st.segment(f"amount ~ {factors}", book, premium="earned", cap=10_000, by="start_date"),
).save(
    Path(__file__).with_suffix(".html"),
    title="Review of a synthetic motor book",
    labels={
        "amount": {"label": "claims cost", "unit": "€"},
        "driver_age": "driver's age",
        "earned": "earned premium",
        "expected": "the tariff",
        "start_date": "year",
    },
)
