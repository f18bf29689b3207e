"""What an author declares, and its description as plain data. Users import these names from `itcq`."""
