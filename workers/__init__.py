"""The built-in studies, a package each."""
