"""Runs a pipeline on a Kubeflow cluster."""
