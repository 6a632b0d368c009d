"""One function for each command, and the runners behind `learn` and `adaptify`."""
