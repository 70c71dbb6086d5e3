"""The .fll files of fuzzylite."""
