"""Runs the LALR tables that Lark has built.

Each operand is reduced through every level of precedence, and nearly all those rules only pass it on. Lark's own loop
calls a builder for each of them. This one just changes state.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Token, Transformer, Tree
from lark.grammar import Rule
from lark.parse_tree_builder import ParseTreeBuilder

from sqlmr.grammar.lalr_tables import Tables

END = "$END"


class _Reduction(NamedTuple):
    """Makes a `symbol` of the last `size` values. With no `build`, that is the one value as it is."""

    symbol: str
    size: int
    build: Callable[[list[Any]], Any] | None


def _passes_on(rule: Rule) -> bool:
    """Whether it is an alternative of a `?rule` that has only another rule's value."""
    if not rule.options.expand1 or rule.alias or any(rule.options.empty_indices) or len(rule.expansion) != 1:
        return False
    return not rule.expansion[0].is_term and not rule.expansion[0].name.startswith("_")


class Reductions(dict[int, _Reduction]):
    """By a rule's number. A statement uses few of the rules, so each one's builder is made on first use."""

    def __init__(self, tables: Tables, transformer: Transformer[Any, Any] | None) -> None:
        self.tables, self._transformer = tables, transformer

    def __missing__(self, number: int) -> _Reduction:
        rule, build = self.tables.rules[number], None
        if not _passes_on(rule):
            build = ParseTreeBuilder([rule], Tree, maybe_placeholders=True).create_callback(self._transformer)[rule]
        found = self[number] = _Reduction(str(rule.origin.name), len(rule.expansion), build)
        return found


class Automaton:
    """One run over a statement's tokens. Unless it `builds`, it only follows the states."""

    def __init__(self, reductions: Reductions, states: list[int] | None = None, *, builds: bool = True) -> None:
        self._reductions, self._tables, self._builds = reductions, reductions.tables, builds
        self._states = states or [self._tables.start]
        self._values: list[Any] = []

    @property
    def result(self) -> Any:
        """What the start rule has built, once the end has been taken."""
        return self._values[-1]

    def takes(self, terminal: str, token: Token | None = None) -> bool:
        """Reduce until the terminal can be shifted. If it cannot, the reductions so far stay."""
        actions, states, values = self._tables.actions, self._states, self._values
        while (action := actions[states[-1]].get(terminal)) is not None:
            if action >= 0:
                states.append(action)
                values.append(token)
                return True
            symbol, size, build = self._reductions[~action]
            if build is None:
                states[-1] = actions[states[-2]][symbol]
            else:
                if self._builds:
                    first = len(values) - size
                    values[first:] = [build(values[first:])]
                first = len(states) - size
                states[first:] = [actions[states[first - 1]][symbol]]
            if terminal == END and states[-1] == self._tables.end:
                return True
        return False

    def expected(self) -> set[str]:
        """The terminals that can follow. An LALR state alone lists more, having merged several contexts."""
        listed = [name for name in self._tables.actions[self._states[-1]] if name.isupper()]
        return {name for name in listed if Automaton(self._reductions, list(self._states), builds=False).takes(name)}
