"""MLflow on SQLite, with its artifacts beside it, in one folder that may be moved or copied."""
