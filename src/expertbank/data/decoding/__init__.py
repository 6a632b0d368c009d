"""Turns the bytes of an image or video file into pixels."""
