"""Writing a whole controller, block by block, as the functions `init`, `step` and `track`."""
