"""`simplify`: fewer rules and sets for nearly the same output."""
