"""Refuses a change to a table that would break the views which read it."""

import contextlib
import dataclasses
import typing
from typing import Any

from sqlglot import exp

from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.binder.names import split_name
from sqlmr.compiler.binder.sources import rows_of
from sqlmr.compiler.catalog import Catalog, ColumnStatistics, Field, Table, View
from sqlmr.compiler.statistics.declared import DeclaredTable
from sqlmr.errors import BindError, Error


class _Altered:
    """The catalog as it would be if a table had other fields, or with None if its name were gone."""

    def __init__(self, catalog: Catalog, name: str, fields: tuple[Field, ...] | None) -> None:
        self._catalog, self._name, self._fields = catalog, name, fields

    def find(self, name: str) -> Table | View | None:
        if name.lower() != self._name.lower():
            return self._catalog.find(name)
        if self._fields is None:
            return None
        widths = tuple(float(field.type.width) for field in self._fields)
        return DeclaredTable(self._name, self._fields, 0, widths, (ColumnStatistics(1),) * len(widths))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._catalog, name)


def check_views_follow(name: str, fields: tuple[Field, ...] | None, context: Context) -> None:
    """With no `fields`, the table or view is to lose its name. A view that is broken already is of no account."""
    before = context.uncached()
    after = dataclasses.replace(before, catalog=typing.cast(Catalog, _Altered(context.catalog, name, fields)))
    broken = [view.name for view in _mentioning(name, context) if _binds(view, before) and not _binds(view, after)]
    if broken:
        views = ", ".join(f'the view "{each}"' for each in sorted(broken))
        raise BindError(f'This change to "{name}" would break {views}. Drop what breaks, and make it again afterwards.')


def _mentioning(name: str, context: Context) -> list[View]:
    """The views and materialized views that may read it, directly or through others. Only those need binding."""
    waiting = [view for view in context.catalog.views() if view.name.lower() != name.lower()]
    found: list[View] = []
    names = {split_name(name)[1].lower(), *context.catalog.definitions("TABLE MACRO")}
    while reached := [view for view in waiting if not names.isdisjoint(_names_in(view))]:
        found += reached
        waiting = [view for view in waiting if view not in reached]
        names = {split_name(view.name)[1].lower() for view in reached}
    return found


def _names_in(view: View) -> set[str]:
    return {split_name(table.this.name)[1].lower() for table in view.query.find_all(exp.Table)}


def _binds(view: View, context: Context) -> bool:
    with contextlib.suppress(Error):
        rows_of(view, context)
        return True
    return False
