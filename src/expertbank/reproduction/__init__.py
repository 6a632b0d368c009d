"""The CTP paper's experiments, baselines and figures."""
