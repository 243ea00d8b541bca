"""The cost model: the work of each algorithm, counted in units, and the seconds that a unit takes.

The optimizer and the planner choose by it, and explain adds it up over a whole plan.
"""
