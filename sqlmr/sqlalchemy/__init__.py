"""The SQLAlchemy dialect, for URLs such as `sqlmr:///folder`."""

try:
    from sqlmr.sqlalchemy.dialect import Dialect
except ModuleNotFoundError as error:
    if error.name != "sqlalchemy":
        raise
    raise ModuleNotFoundError(
        "The dialect needs SQLAlchemy. Install it with: pip install 'sqlmr[sqlalchemy]'"
    ) from None

__all__ = ["Dialect"]
