"""The steps that choose a task's smoother for video, and register it."""
