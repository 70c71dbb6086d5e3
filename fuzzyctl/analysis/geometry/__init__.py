"""Exact reasoning about where sets and rules apply, from the sets' shapes alone."""
