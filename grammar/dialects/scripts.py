"""Parses a script in any dialect, one statement at a time.

Queries and the statements that hold expressions go to sqlglot. Our own statements, such as SET, EXPLAIN and COPY, go
to our own grammar, with any query in them still read in the dialect.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import lark
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from sqlmr.errors import Error
from sqlmr.grammar import limits, nodes, parser
from sqlmr.grammar.dialects import DIALECTS, OWN, mark, substitution
from sqlmr.grammar.dialects.reading import Reader, reader_of

# The first words of the statements that sqlglot reads.
_OF_THE_DIALECT = re.compile(
    r"(\(|SELECT|WITH|FROM|VALUES|TABLE|INSERT|UPDATE|DELETE|MERGE|REPLACE|ALTER TABLE"
    r"|CREATE( OR REPLACE)?( (GLOBAL|LOCAL|TEMP|TEMPORARY|EXTERNAL|UNLOGGED|TRANSIENT|RECURSIVE))* (TABLE|VIEW)) "
)
_QUERY_STARTS = ("SELECT", "WITH", "VALUES")
# A statement that is kept as text starts with this, unless it is in our own dialect.
_KEPT = re.compile(rf"/\* dialect: ({'|'.join(DIALECTS)}) \*/ ")


def parse(text: str, dialect: str | None = None, variables: Mapping[str, str] | None = None) -> list[exp.Expr]:
    """The statements of a script. Each has as `meta["text"]` a text that gives it again, with no dialect named.

    `variables` are for `${name}`. Without them, such a text stays as it is.
    """
    if dialect is None:
        dialect = kept[1] if (kept := _KEPT.match(text)) else OWN
    if dialect == OWN:
        return parser.parse(text)
    limits.check_length(text)
    reader = reader_of(dialect)
    if reader.parser.HAS_SUBSTITUTION:
        return list(_with_substitution(text, reader, None if variables is None else dict(variables)))
    runs = itertools.groupby(reader.tokens(text), lambda token: token.token_type == TokenType.SEMICOLON)
    return [
        tree for is_separator, tokens in runs if not is_separator for tree in _statements(list(tokens), text, reader)
    ]


def _with_substitution(script: str, reader: Reader, variables: dict[str, str] | None) -> Iterator[exp.Expr]:
    """A SET holds for the statements after it, though none has run yet."""
    for statement in substitution.statements_in(script):
        if variables is not None:
            statement = substitution.substituted(statement, variables)
            limits.check_length(statement.text)
        if setting := substitution.setting_in(statement.text):
            (variables if variables is not None else {}).update([setting])
            tree = nodes.SetProperty(this=exp.to_identifier(setting[0]), expression=exp.Literal.string(setting[1]))
            tree.meta.update(text=statement.text, start=statement.origin(0))
            yield mark(tree, reader.name)
        else:
            yield from _edited_statements(substitution.respelled(statement, reader.parser.RESPELLINGS), reader)


def _edited_statements(statement: substitution.Edited, reader: Reader) -> list[exp.Expr]:
    """Their nodes and their errors point into the script as it was written."""
    try:
        tokens = reader.tokens(statement.text)
        trees = _statements(tokens, statement.text, reader) if tokens else []
    except Error as error:
        error.offset = statement.origin(error.offset or 0)
        raise
    for node in (node for tree in trees for node in tree.walk() if node.meta.get("start") is not None):
        node.meta["start"] = statement.origin(node.meta["start"])
    return trees


def _statements(tokens: list[Token], text: str, reader: Reader) -> list[exp.Expr]:
    words = [_word(token, text) for token in tokens]
    is_own = reader.parser.is_own(words)
    if is_own is None:
        is_own = not _OF_THE_DIALECT.match(" ".join(words[:8]) + " ")
    trees = [_own_statement(tokens, words, text, reader)] if is_own else reader.statements(tokens, text)
    unnamed = [node for tree in trees for node in tree.find_all(exp.Placeholder) if not node.this]
    numbers = {start: number for number, start in enumerate(sorted({node.meta["start"] for node in unnamed}), 1)}
    for node in unnamed:
        node.set("this", str(numbers[node.meta["start"]]))
    prefix = f"/* dialect: {reader.name} */ " if words[0] in ("CREATE", "ALTER") else ""
    for tree in trees:
        tree.meta["text"] = prefix + text[tokens[0].start : tokens[-1].end + 1]
    return trees


def _word(token: Token, text: str) -> str:
    """A token as it is written, with its quotes."""
    return text[token.start : token.end + 1].upper()


def _own_statement(tokens: list[Token], words: list[str], text: str, reader: Reader) -> exp.Expr:
    """Our grammar sees a parameter in the place of each part that is in the dialect."""
    ours: list[lark.Token] = []
    parts: dict[str, tuple[exp.Expr, bool]] = {}
    done = 0
    for first, end, is_query in _dialect_parts(words):
        ours += _own_tokens(tokens[done:first], text)
        name, start, done = f"part {first}", tokens[first].start, end
        parts[name] = (reader.statement if is_query else reader.expression)(tokens[first:end], text), is_query
        if is_query:
            ours.append(lark.Token("SELECT", "SELECT", start))
        ours.append(lark.Token("PARAMETER", f"${name}", start))
    ours += _own_tokens(tokens[done:], text)
    [tree] = parser.parse_tokens(ours, tokens[-1].end + 1)
    for node in list(tree.find_all(exp.Placeholder)):
        if node.name in parts:
            part, is_query = parts[node.name]
            (node.parent if is_query and node.parent else node).replace(part)
        elif node.name == "?":
            node.set("this", None)
    return tree


def _dialect_parts(words: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """Where each query or expression in one of our statements starts and ends, and whether it is a query."""
    start = " ".join(words[:5])
    position = 1
    while position < len(words):
        before, word, after = words[position - 1], words[position], words[position + 1 : position + 2]
        starts_query = word in _QUERY_STARTS and not (word == "WITH" and after == ["("])
        starts_query |= word == "FROM" and before in ("AS", "(", "EXPLAIN", "ANALYZE", "VERBOSE", "TRACE")
        starts_query |= words[0] == "EXPLAIN" and word in ("INSERT", "UPDATE", "DELETE", "MERGE")
        is_body = before == "AS" and word != "TABLE" and re.match(r"CREATE .*\b(MACRO|FUNCTION)\b", start)
        is_value = before in ("=", "TO") and start.startswith("SET VARIABLE")
        if is_body or is_value:
            yield position, len(words), False
            return
        if starts_query:
            end = _closing(words, position)
            yield position, end, True
            position = end
        position += 1


def _closing(words: Sequence[str], position: int) -> int:
    """The position of the parenthesis that closes around a word, or else of the end."""
    depth = 0
    for index in range(position, len(words)):
        depth += (words[index] == "(") - (words[index] == ")")
        if depth < 0:
            return index
    return len(words)


def _own_tokens(tokens: Sequence[Token], text: str) -> Iterator[lark.Token]:
    """Strings and quoted names are as the dialect has read them. Our lexer reads the rest again."""
    remaining = iter(tokens)
    for token in remaining:
        if token.token_type in (TokenType.STRING, TokenType.RAW_STRING, TokenType.BYTE_STRING):
            yield lark.Token("STRING", "'" + token.text.replace("'", "''") + "'", token.start)
        elif token.token_type == TokenType.IDENTIFIER:
            yield lark.Token("QUOTED_NAME", '"' + token.text.replace('"', '""') + '"', token.start)
        elif token.token_type == TokenType.PLACEHOLDER:
            yield lark.Token("PARAMETER", "$?", token.start)
        elif token.token_type == TokenType.PARAMETER:
            yield lark.Token("PARAMETER", "$" + next(remaining, token).text, token.start)
        else:
            yield from parser.lex(text[token.start : token.end + 1], token.start)
