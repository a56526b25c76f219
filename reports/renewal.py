"""Write renewal.html beside this script. `stattree demo renewal` tells the same story."""

from pathlib import Path

from stattree.demos import renewal

renewal.run().save(Path(__file__).with_suffix(".html"))
