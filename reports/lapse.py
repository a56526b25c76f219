"""Write lapse.html beside this script: which policies are not renewed."""

from pathlib import Path

import stattree as st

result = st.segment("non_renewal ~ .", st.datasets.renewal())
result.save(
    Path(__file__).with_suffix(".html"),
    title="Lapse at renewal in a synthetic motor book",
    purpose="To find the groups of policies that lapse more often than the rest.",
)
