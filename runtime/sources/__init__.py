"""Tables: files and frames, their statistics, and how tasks share them out."""
