"""MLflow: runs, versions, aliases, the gate, the lock and the served model."""
