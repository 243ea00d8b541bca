"""Which terminals a token may stand for, where that takes more context than the parser's one token of lookahead."""

from lark import Token

from sqlmr.grammar import keywords

# After `%`, these cannot start a divisor, so it is a percentage.
_AFTER_PERCENT = ("$END", "SEMICOLON", "RPAR", "OFFSET", "WITH")
# These end a type's name after such words, and are names anywhere else.
_SECOND_WORDS = {"PRECISION": ("DOUBLE",), "VARYING": ("CHARACTER", "CHAR", "NCHAR", "BIT")}


def folded(word: str) -> str:
    """In upper case, if it could be a keyword. Python would also make CROSS of `croß`."""
    return word.upper() if word.isascii() else word


def readings(tokens: list[Token], index: int) -> list[str]:
    """The terminals that a token may stand for, most specific first."""
    kind, word = tokens[index].type, folded(tokens[index])
    if word == "%":
        return ["PERCENT"] if tokens[index + 1].type in _AFTER_PERCENT else [kind, "PERCENT"]
    if kind not in ("WORD", word):
        return [kind]
    before, after = tokens[index - 1].type, tokens[index + 1].type
    found = ["UNIT"] if word in keywords.UNITS else []
    if word == "WITH" and after in ("TIES", "NO", "DATA") and tokens[index + 2].type not in ("AS", "LPAR"):
        found.append("_CLOSING_WITH")  # it ends a query, and starts no CTE, type or ORDINALITY
    if word == "EXCEPT" and before == "STAR" and _names_columns(tokens, index + 1):
        found.append("EXCLUDE")
    if kind != "WORD" and before != "DOT" and _may_be_keyword(tokens, index):
        found.append(kind)
    is_call = word in keywords.FUNCTION_NAMES and after == "LPAR"
    if word not in keywords.RESERVED or before in ("AS", "DOT") or is_call:
        found.append("WORD")
    return [*found, "VALUE"] if word == "VALUES" else found  # UNPIVOT ... INTO NAME n VALUES a, b


def _may_be_keyword(tokens: list[Token], index: int) -> bool:
    word, before, after = folded(tokens[index]), tokens[index - 1].type, tokens[index + 1]
    if word in keywords.INSPECTING and before not in ("$END", "SEMICOLON"):
        return _is_name(after) or after.type in ("LPAR", "STRING", "ALL", *keywords.QUERY_STARTS)
    if word in _SECOND_WORDS:
        return folded(tokens[index - 1]) in _SECOND_WORDS[word]
    if word == "HISTORY":
        return _is_name(after)
    if word == "AT" and after.type == "LPAR":  # and not an alias with its columns
        return [str(token) for token in tokens[index + 3 : index + 4]] == ["=>"]
    return after.type in keywords.FOLLOWERS.get(word, (after.type,)) or before in keywords.LEADERS.get(word, ())


def _is_name(token: Token) -> bool:
    return token.type == "QUOTED_NAME" or (token.isidentifier() and folded(token) not in keywords.RESERVED)


def _names_columns(tokens: list[Token], index: int) -> bool:
    """Whether what follows `* EXCEPT` is columns to leave out, and not the other side of a set operation."""
    first = tokens[index + 1] if tokens[index].type == "LPAR" else tokens[index]
    return _is_name(first) and first.type not in ("BY", "VALUES")


def mark_lambda_arrows(tokens: list[Token]) -> None:
    """Give its own terminal to each `->` that follows a lambda's parameters, since it binds loosest of all."""
    if all(token.type != "ARROW" for token in tokens):
        return
    to_lambda: list[int] = []  # for each open bracket, how many commas are left before its lambda; negative if none
    for index, token in enumerate(tokens):
        if token.type in ("LPAR", "LSQB", "LBRACE"):
            to_lambda.append(_lambda_position(tokens, index))
        elif token.type == "COMMA" and to_lambda:
            to_lambda[-1] -= 1
        else:
            if token.type in ("RPAR", "RSQB", "RBRACE") and to_lambda:
                to_lambda.pop()
            continue
        if to_lambda[-1] == 0:
            last = index + 1
            if tokens[last].type == "LPAR":
                last = next((i for i in range(last, len(tokens)) if tokens[i].type == "RPAR"), last)
            if last + 1 < len(tokens) and tokens[last + 1].type == "ARROW":
                tokens[last + 1].type = "_LAMBDA_ARROW"


def _lambda_position(tokens: list[Token], bracket: int) -> int:
    """Which of the arguments after an opening bracket is a lambda, counting from 0; -1 if none is."""
    name = folded(tokens[bracket - 1]).strip('"') if tokens[bracket].type == "LPAR" else ""
    if name in keywords.LAMBDA_TAKERS:
        return 0 if tokens[bracket - 2].type == "DOT" else 1
    return 0 if name == "COLUMNS" else -1
