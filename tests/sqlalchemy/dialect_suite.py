"""SQLAlchemy's own test suite for dialects. docs/sqlalchemy.md lists what it skips."""

from sqlalchemy.testing.suite import *  # noqa: F403
