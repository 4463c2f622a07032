"""Recording operations, planning them and running the plans. See docs/architecture.md."""
