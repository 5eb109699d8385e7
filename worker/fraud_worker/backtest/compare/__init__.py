"""Ranks the strategies on the same features, labels and split."""
