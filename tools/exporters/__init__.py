"""Writes models with real exporters, for the `exporters_*` tests."""
