"""The worker: a supervisor that owns the database, and child processes that run the tasks."""
