"""Rank the features of customer churn, and compare five models on a 60/40 split.

    python reports/churn.py Telco-Customer-Churn.csv [churn.html]

The file is IBM's sample data, from the repository IBM/telco-customer-churn-on-icp4d (Apache 2.0).
"""

import argparse
from pathlib import Path

import stattree as st

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("data", help="the path of Telco-Customer-Churn.csv")
parser.add_argument("out", nargs="?", default=Path(__file__).with_suffix(".html"))
arguments = parser.parse_args()

try:
    customers = st.read_table(arguments.data)
    ranking = st.rank_features("Churn ~ .", customers)
    models = st.compare("Churn ~ .", customers, holdout=0.4, boundary=("tenure", "MonthlyCharges"))
    source = (
        f"The data is IBM's sample of {len(customers):,} customers of a telephone company, from "
        "the repository IBM/telco-customer-churn-on-icp4d (Apache 2.0)."
    )
    st.combine(source, ranking, models).save(arguments.out, title="Customer churn")
except st.StattreeError as error:
    parser.error(str(error))
