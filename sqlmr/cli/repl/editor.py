"""The line editor: when an entry is complete, how it is coloured, and what the keys do."""

import os
from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer
from prompt_toolkit.filters import is_searching
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.bindings.completion import generate_completions
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style
from pygments.lexers.sql import PostgresLexer  # type: ignore[import-untyped]

from sqlmr.cli.repl.history import open_history

# The terminal's own palette, which its owner has matched to its background.
_STYLE = {
    "prompt": "bold",
    "prompt-continuation": "ansibrightblack",
    "pygments.keyword": "ansigreen bold",
    "pygments.name.builtin": "ansicyan",
    "pygments.literal.string": "ansiyellow",
    "pygments.literal.string.name": "ansidefault",
    "pygments.literal.number": "ansimagenta",
    "pygments.comment": "ansibrightblack",
}


def create_editor(
    keyboard: Input, completer: Completer, is_complete: Callable[[str], bool], in_transaction: Callable[[], bool]
) -> PromptSession[str]:
    # Only a toolbar needs the cursor's position, and a terminal that does not report it would stall each prompt.
    os.environ.setdefault("PROMPT_TOOLKIT_NO_CPR", "1")
    return PromptSession(
        lambda: "sqlmr*> " if in_transaction() else "sqlmr> ",
        prompt_continuation=lambda width, line, wraps: "" if wraps else "...> ".rjust(width),
        multiline=True,
        lexer=PygmentsLexer(PostgresLexer),
        style=Style.from_dict(_STYLE),
        include_default_pygments_style=False,
        completer=completer,
        complete_while_typing=False,
        complete_in_thread=True,
        history=open_history(),
        enable_suspend=True,
        key_bindings=_keys(is_complete),
        input=keyboard,
        output=create_output(always_prefer_tty=True),
    )


def _keys(is_complete: Callable[[str], bool]) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def run_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    @keys.add("escape", "enter", filter=~is_searching)
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @keys.add("tab", filter=~is_searching)
    def indent_or_complete(event: KeyPressEvent) -> None:
        document = event.current_buffer.document
        if document.cursor_position_row and not document.current_line_before_cursor.strip():
            event.current_buffer.insert_text("    ")
        else:
            generate_completions(event)

    return keys
