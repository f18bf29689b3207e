"""The only way to a study's code: `loading` gives a `Runtime`, whose requests are in `protocol`."""
