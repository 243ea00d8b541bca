"""What one task does on a worker."""
