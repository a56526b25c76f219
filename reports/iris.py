"""Write iris.html beside this script. `stattree demo iris` tells the same story."""

from pathlib import Path

from stattree.demos import iris

iris.run().save(Path(__file__).with_suffix(".html"))
