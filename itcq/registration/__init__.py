"""Keeping a study's registration and its files in step. This is where the store and the runtime meet."""
