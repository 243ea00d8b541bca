"""Moves rows from the tasks that have them to the tasks that need them: partitioning, blocks, spilling, fetching."""
