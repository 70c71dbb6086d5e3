"""TOML text: where its keys stand, how data is laid out, and how it is edited without losing comments."""
