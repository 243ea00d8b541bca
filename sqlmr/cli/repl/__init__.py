"""The shell at a terminal. What is needed for the first prompt does not import the engine."""
