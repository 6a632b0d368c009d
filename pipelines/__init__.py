"""The KFP graphs. `make pipelines` compiles each to the YAML file beside it."""
