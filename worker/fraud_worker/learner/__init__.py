"""The ledger, the label join, refreshes, promotion and quality."""
