"""Shows plans as text and as JSON."""
