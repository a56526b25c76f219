"""Sizes past which input is refused at once. Each is well above real use."""

MAX_COLUMNS = 20_000
"""Columns in a table, and terms in a formula."""

MAX_LEVELS = 65_000
"""Levels of one factor in a model. A column with more is an identifier or free text."""

MAX_NESTING = 100
"""Depth of brackets, calls and operators inside one variable of a formula, or inside a rule."""

MAX_CLASSES = 1_000
"""Classes of an outcome."""

MAX_ENUMERATED_LEVELS = 26
"""Levels of an unordered factor when there are three classes or more. Each one doubles the work."""

LARGEST_EXACT = 2**53
"""Past this, a float no longer tells one whole number from the next."""
