"""Write lapse.html beside this script: which policies are not renewed."""

from pathlib import Path

import stattree as st

result = st.segment("non_renewal ~ .", st.datasets.renewal())
result.save(
    Path(__file__).with_suffix(".html"),
    labels={
        "non_renewal": "lapse",
        "grade": "bonus grade",
        "vehicle_cover": {"label": "vehicle cover", "unit": "yen"},
        "vehicle_class": "vehicle class",
        "insurer_code": "insurer",
        "driver_age": "driver's age",
    },
    title="Lapse at renewal in a synthetic motor book",
    purpose="To find the groups of policies that lapse more often than the rest.",
)
