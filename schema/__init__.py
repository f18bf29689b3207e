"""Numbered migrations, and queries worth running by hand."""
