"""The methods that learn rules from rows of data."""
