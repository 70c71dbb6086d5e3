"""The kinds of plant: Python functions, linear models and Gymnasium environments."""
