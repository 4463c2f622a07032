"""Pending expressions, and how they become kernels."""
