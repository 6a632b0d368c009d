"""Makes a version's model card from what the registry holds."""
