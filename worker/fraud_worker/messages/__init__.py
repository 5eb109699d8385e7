"""The wire contract: bytes to columns and back."""
