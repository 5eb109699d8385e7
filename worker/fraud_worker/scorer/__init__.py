"""A batch in; decisions and blocks out."""
