"""Write credit.html beside this script. `stattree demo credit` tells the same story."""

from pathlib import Path

from stattree.demos import credit

credit.run().save(Path(__file__).with_suffix(".html"))
