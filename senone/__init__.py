"""Speech science on arrays and typed records."""
