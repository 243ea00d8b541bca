"""Turns a plan's stages into tasks and sees them through: adaptive planning, recovery and progress."""
