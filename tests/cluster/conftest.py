from browsers import browser, page

__all__ = ["browser", "page"]
