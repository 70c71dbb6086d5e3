"""Scenarios as checked data: the plant, its sensors and actuators, what happens to it, and how a run is judged."""
