"""`explain`: how one input leads to its output."""
