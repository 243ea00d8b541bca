"""Our lexer and automaton read the grammar as Lark's own do."""

import random
from pathlib import Path

import pytest
from lark import Lark, Tree, UnexpectedCharacters, UnexpectedToken

from sqlmr.grammar import parser
from sqlmr.grammar.automaton import END, Automaton, Reductions
from sqlmr.grammar.lalr_tables import build_tables, cached_tables
from sqlmr.grammar.lexer import UNKNOWN, Lexer

_PIECES = [*"+-*/%<>=!~|&^@#?$.,:;()[]{}'\"\\` \n", "--", "/*", "*/", "$$", "1", "e", "x", "_", "é", "Select", "in"]

_SUMS = """
start: sum
?sum: product | sum "+" product -> add
?product: atom | product "*" atom
?atom: _number | "(" sum ")" | [MINUS] name | "[" [sum] "]"
_number: NUMBER
name: NAME tail
tail: "!"?
MINUS: "-"
NUMBER: /[0-9]/
NAME: /[a-z]/
"""


def _tokens_of_lark(grammar, text):
    interactive, found = grammar.parse_interactive(text), []
    try:
        for token in interactive.lexer_thread.lex(interactive.parser_state):
            found.append((token.type, str(token), token.start_pos, token.end_pos))
    except UnexpectedCharacters as error:
        found.append((UNKNOWN, text[error.pos_in_stream], error.pos_in_stream, error.pos_in_stream + 1))
    return found


def _our_tokens(lexer, text):
    found = []
    for token in lexer.tokens(text):
        found.append((token.type, str(token), token.start_pos, token.end_pos))
        if token.type == UNKNOWN:
            break
    return found


def test_the_tokens_are_those_of_larks_lexer():
    text = Path(parser.__file__).with_name("sql.lark").read_text(encoding="utf-8")
    grammar, draw = Lark(text, parser="lalr", lexer="basic"), random.Random(0)
    fixed = [terminal.pattern.value for terminal in grammar.terminals if terminal.pattern.type == "str"]
    scripts = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("operators/*"))[:5]]
    soups = ["".join(draw.choices(_PIECES, k=draw.randint(1, 8))) for _ in range(5000)]
    lexer = Lexer(parser._tables())
    for text in [*fixed, *map(str.lower, fixed), *scripts, *soups]:
        assert _our_tokens(lexer, text) == _tokens_of_lark(grammar, text), text


def test_the_trees_and_the_refusals_are_those_of_larks_parser():
    grammar, draw = Lark(_SUMS, parser="lalr", lexer="basic"), random.Random(0)
    tables = build_tables(_SUMS)
    lexer, reductions, trees = Lexer(tables), Reductions(tables, None), 0
    for _ in range(5000):
        text = "".join(draw.choices("1a1a+*-!()[]", k=draw.randint(1, 6)))
        automaton = Automaton(reductions)
        if all(automaton.takes(token.type, token) for token in lexer.tokens(text)) and automaton.takes(END):
            assert isinstance(automaton.result, Tree)
            assert automaton.result == grammar.parse(text), text
            trees += 1
        else:
            with pytest.raises(UnexpectedToken):
                grammar.parse(text)
    assert trees > 200


def test_the_tables_are_kept_for_each_grammar_and_survive_a_damaged_file(tmp_path, monkeypatch):
    built = cached_tables(_SUMS, tmp_path)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert len(cached_tables(_SUMS, tmp_path).actions) == len(built.actions)
    assert len(cached_tables('start: "a"', tmp_path).rules) == 1
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.delattr("sqlmr.grammar.lalr_tables.build_tables")
    assert cached_tables(_SUMS, tmp_path).rules == built.rules
