"""Reads transaction and label files as people have them."""
