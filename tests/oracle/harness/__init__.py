"""Runs Avior, its oracles and its peer on models from disk or built in Python."""
