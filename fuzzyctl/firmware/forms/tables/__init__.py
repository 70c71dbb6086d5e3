"""The table form of a fuzzy output, which interpolates between stored values of its surface."""
