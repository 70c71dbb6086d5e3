"""The native TOML controller file."""
