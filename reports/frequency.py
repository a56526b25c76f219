"""Write frequency.html beside this script: claim frequency, tested on other policyholders."""

from pathlib import Path

import stattree as st

result = st.segment(
    "claims ~ . - amount - expected",
    st.datasets.motor_claims(),
    exposure="exposure",
    cluster="policyholder",
    holdout=0.4,
)
result.save(
    Path(__file__).with_suffix(".html"),
    labels={
        "exposure": {"unit": "policy years"},
        "driver_age": "driver's age",
        "start_date": "start date",
    },
    title="Claim frequency in a synthetic motor book",
    purpose="To find the groups whose claim frequency differs, and to confirm them on a holdout.",
)
