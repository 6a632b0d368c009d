"""Brings a source to the local disk, from a folder, an archive or S3."""
