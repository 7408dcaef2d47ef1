"""Questions about dtypes, and arrays of records and times."""
