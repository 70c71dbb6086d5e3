"""The engine form of a fuzzy output, which fuzzifies, runs the rules and defuzzifies on the chip."""
