"""Runs the LALR tables that Lark has built.

Each operand is reduced through every level of precedence, and nearly all those rules only pass it on. Lark's own loop
calls a builder for each of them. This one just changes state.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Lark, Token
from lark.grammar import Rule
from lark.parsers.lalr_analysis import Shift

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


class Tables:
    def __init__(self, grammar: Lark) -> None:
        tables = grammar.parse_interactive("").parser_state.parse_conf
        self.actions, self.start, self.end = tables.states, tables.start_state, tables.end_state
        self._builders: dict[Any, Callable[[list[Any]], Any]] = tables.callbacks
        self.reductions: dict[int, _Reduction] = {}  # by the rule's identity, since rules are slow to compare

    def add_reduction(self, rule: Rule) -> _Reduction:
        """Few of the rules are ever used, so each is looked into only then."""
        build = None if _passes_on(rule) else self._builders[rule]
        found = self.reductions[id(rule)] = _Reduction(str(rule.origin.name), len(rule.expansion), build)
        return found


class Automaton:
    """One run over a statement's tokens. Unless it `builds`, it only follows the states."""

    def __init__(self, tables: Tables, states: list[Any] | None = None, *, builds: bool = True) -> None:
        self._tables, self._builds = tables, builds
        self._states = states or [tables.start]
        self._values: list[Any] = []

    @property
    def result(self) -> Any:
        """What the start rule has built, once the end has been taken."""
        return self._values[-1]

    def takes(self, terminal: str, token: Token | None = None) -> bool:
        """Reduce until the terminal can be shifted. If it cannot, the reductions so far stay."""
        tables, states, values = self._tables, self._states, self._values
        actions, reductions = tables.actions, tables.reductions
        while step := actions[states[-1]].get(terminal):
            action, target = step
            if action is Shift:
                states.append(target)
                values.append(token)
                return True
            symbol, size, build = reductions.get(id(target)) or tables.add_reduction(target)
            if build is None:
                states[-1] = actions[states[-2]][symbol][1]
            else:
                if self._builds:
                    first = len(values) - size
                    values[first:] = [build(values[first:])]
                first = len(states) - size
                states[first:] = [actions[states[first - 1]][symbol][1]]
            if terminal == END and states[-1] == tables.end:
                return True
        return False

    def expected(self) -> set[str]:
        """The terminals that can follow. An LALR state alone lists more, having merged several contexts."""
        listed = [name for name in self._tables.actions[self._states[-1]] if name.isupper()]
        return {name for name in listed if Automaton(self._tables, list(self._states), builds=False).takes(name)}
