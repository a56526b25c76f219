"""`segment`'s search: at each node, single splits and pairs, each judged against its own noise."""
