"""The closed loop, traced from a scenario and compiled."""
