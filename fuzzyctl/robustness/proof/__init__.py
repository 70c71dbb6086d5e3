"""Lyapunov certificates."""
