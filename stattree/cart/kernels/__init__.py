"""The compiled loops that grow a tree. They allocate nothing and release the GIL."""
