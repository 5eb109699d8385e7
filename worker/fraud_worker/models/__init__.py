"""The one model format, its exporters and its scoring kernel."""
