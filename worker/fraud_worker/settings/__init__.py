"""Every setting, with its default and its meaning."""

from fraud_worker.settings.root import Settings, load_settings

__all__ = ["Settings", "load_settings"]
