"""The figures that every study gets."""
