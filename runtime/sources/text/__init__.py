"""Files whose records must be found, and whose types must be worked out: CSV, JSON, lines of text and Excel."""
