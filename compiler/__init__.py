"""SQL text and a catalog in, an immutable plan of stages out. Nothing here touches data or a cluster."""
