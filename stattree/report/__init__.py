"""One document model, the pictures, and a small writer for each format."""
