"""What a bank knows of one task: a small network and class statistics."""
