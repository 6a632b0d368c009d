"""A bank on disk: JSON, safetensors and ONNX files, with no pickle."""
