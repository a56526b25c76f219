"""`python -m stattree`."""

import sys

from stattree.cli import main

sys.exit(main())
