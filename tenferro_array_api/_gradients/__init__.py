"""Derivatives: what is recorded of each operation, the passes over that, and the rules."""
