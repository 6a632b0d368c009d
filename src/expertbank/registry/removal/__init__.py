"""Takes things out of the registry: a task from the champion, its files, or old weights."""
