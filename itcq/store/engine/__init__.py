"""Connections, transactions and migrations, with all that differs between SQLite and PostgreSQL."""
