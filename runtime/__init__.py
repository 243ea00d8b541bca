"""Runs plans: stages become a task graph, and each task runs its operators on Polars."""
