"""Writes rows to files: on the workers, and then whole or not at all."""
