"""The same elements in another arrangement, and arrays joined, split or padded."""
