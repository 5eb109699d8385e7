"""Statistics and learners that work on plain arrays."""
