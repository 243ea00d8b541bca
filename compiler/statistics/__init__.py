"""Estimates the rows and bytes of each operator. Estimates choose plans, and never change an answer."""
