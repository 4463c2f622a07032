"""Runs other projects' test suites on this namespace."""
