"""The tests. See conftest.py for how devices are chosen."""
