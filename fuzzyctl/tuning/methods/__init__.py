"""The search methods. Each asks for candidates to be scored, and is told their scores."""
