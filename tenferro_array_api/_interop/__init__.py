"""The hooks through which other libraries reach this one."""
