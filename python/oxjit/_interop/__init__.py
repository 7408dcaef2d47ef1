"""Values that cross between compiled code and Python or C: functions, pointers, classes and containers."""
