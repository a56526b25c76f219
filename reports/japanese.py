"""Write japanese.html beside this script: the lapse example in Japanese."""

from pathlib import Path

import stattree as st

result = st.segment("非継続 ~ .", st.datasets.renewal("ja"))
result.save(
    Path(__file__).with_suffix(".html"),
    title="自動車保険の非継続率（合成データ）",
    language="ja",
    labels={"車両保険金額": {"unit": "円"}},
    purpose="非継続率が他と異なる契約群を見つける。データは合成したものである。",
)
