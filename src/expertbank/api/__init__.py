"""The verbs, and the runners behind `learn`."""
