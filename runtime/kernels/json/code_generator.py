"""Compiles the tree of a pattern to machine code, with LLVM.

The code matches from left to right. When a part fails, it jumps to a block that retries an earlier part in another way:
with a shorter run, or the next option. It never goes back past a literal or into a loop, so it needs no stack. Hence it
could miss a match, but what it does match is right. It reads no byte outside the buffer.
"""

import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable

from llvmlite import binding as llvm
from llvmlite import ir

from sqlmr.runtime.kernels.json.pattern_trees import Capture, Choice, Literal, Loop, Run, Sequence, Tree

_LANES = 8  # bytes, as in a word
_BYTE, _WORD, _POINTER = ir.IntType(8), ir.IntType(64), ir.PointerType()
_VECTOR = ir.VectorType(_BYTE, _LANES)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [_POINTER, _WORD, _POINTER, _WORD, _POINTER, _POINTER])
_SKIPPER = ir.FunctionType(_WORD, [_POINTER, _WORD, _WORD])
_C_SIGNATURE = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p
)


def compiled(tree: Tree, captures: int) -> Callable[..., None]:
    """A function `(codes, size, starts, rows, ends, spans)` of addresses and counts, which runs without the GIL.

    For each row it matches from `starts[row]`, and sets `ends[row]`: to `size + 1` if there is no match. The start and
    the stop of a capture go to `spans[capture, :, row]`; one that takes no part is empty, at the start of the row.
    No capture may be in a loop.
    """
    llvm.check_jit_execution()  # where a policy forbids executable memory, a call of the code would end the process
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1, jit=True)
    module = llvm.parse_assembly(str(_Module(tree, captures).code), llvm.create_context())
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()  # keeps the variables in registers
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    function = _C_SIGNATURE(engine.get_function_address("match_rows"))
    # The engine owns the code. As an attribute it could be collected in a cycle, after the context that it needs.
    weakref.finalize(function, engine.close).atexit = False
    return function


def _ranges(codes: frozenset[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of consecutive codes."""
    groups = itertools.groupby(enumerate(sorted(codes)), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(group) for _, group in groups)]


def _is_among(code: ir.IRBuilder, value: ir.Value, codes: frozenset[int]) -> ir.Value:
    """Of a byte, or of each in a vector."""

    def constant(number: int) -> ir.Constant:
        return value.type([number] * _LANES if value.type == _VECTOR else number)

    tests = [
        code.icmp_unsigned("<=", code.sub(value, constant(low)), constant(high - low)) for low, high in _ranges(codes)
    ]
    return functools.reduce(code.or_, tests)


def _load(code: ir.IRBuilder, codes: ir.Value, offset: ir.Value, kind: ir.Type) -> ir.Value:
    return code.load(code.gep(codes, [offset], source_etype=_BYTE), typ=kind, align=1)


def _require(code: ir.IRBuilder, condition: ir.Value, otherwise: ir.Block) -> None:
    onward = code.append_basic_block()
    code.cbranch(condition, onward, otherwise)
    code.position_at_end(onward)


def _emit_run(function: ir.Function, codes: frozenset[int]) -> None:
    text, size, start = function.args
    code = ir.IRBuilder(function.append_basic_block())
    by_vector, by_byte, done = (function.append_basic_block() for _ in range(3))
    place = code.alloca(_WORD)
    code.store(start, place)
    code.branch(by_vector)

    code.position_at_end(by_vector)
    here = code.load(place)
    _require(code, code.icmp_signed("<=", code.add(here, _WORD(_LANES)), size), by_byte)
    are_others = _is_among(code, _load(code, text, here, _VECTOR), frozenset(range(256)) - codes)
    others = code.bitcast(code.sext(are_others, _VECTOR), _WORD)
    code.store(code.add(here, _WORD(_LANES)), place)
    _require(code, code.icmp_unsigned("!=", others, _WORD(0)), by_vector)
    code.ret(code.add(here, code.lshr(code.cttz(others, ir.IntType(1)(1)), _WORD(3))))

    code.position_at_end(by_byte)
    here = code.load(place)
    _require(code, code.icmp_signed("<", here, size), done)
    _require(code, _is_among(code, _load(code, text, here, _BYTE), codes), done)
    code.store(code.add(here, _WORD(1)), place)
    code.branch(by_byte)

    code.position_at_end(done)
    code.ret(code.load(place))


class _Module:
    """The functions of one pattern. Equal runs and loops share theirs, which keeps the code quick to compile."""

    def __init__(self, tree: Tree, captures: int) -> None:
        self.code = ir.Module()
        self._skippers: dict[frozenset[int] | Loop, ir.Function] = {}
        _Emitter(self, ir.Function(self.code, _SIGNATURE, "match_rows")).emit_rows(tree, captures)

    def skipper(self, repeated: frozenset[int] | Loop) -> ir.Function:
        """A function `(text, size, offset)` that gives the offset after all such bytes, or all rounds of a loop."""
        if repeated not in self._skippers:
            function = self._skippers[repeated] = ir.Function(self.code, _SKIPPER, f"skip{len(self._skippers)}")
            if isinstance(repeated, Loop):
                _Emitter(self, function).emit_loop(repeated.body)
            else:
                _emit_run(function, repeated)
        return self._skippers[repeated]


class _Emitter:
    """Writes one function. Each `_match` method emits the code for a part, which jumps to `fail` if there is no match.

    It returns the block that retries the part, to which a later part jumps if that fails.
    """

    def __init__(self, module: _Module, function: ir.Function) -> None:
        self._module, (self._text, self._size, *self._arguments) = module, function.args
        self._variables = ir.IRBuilder(function.append_basic_block())
        self._code = ir.IRBuilder(function.append_basic_block())
        self._variables.position_before(self._variables.branch(self._code.block))
        self._place = self._variable(_WORD(0))
        self._bounds: list[ir.Value] = []

    def emit_rows(self, tree: Tree, captures: int) -> None:
        code, (starts, rows, ends, spans) = self._code, self._arguments
        counter = self._variable(_WORD(0))
        each_row, failed, finished, done = (code.append_basic_block() for _ in range(4))
        code.branch(each_row)

        code.position_at_end(each_row)
        row = code.load(counter)
        _require(code, code.icmp_signed("<", row, rows), done)
        start = code.load(code.gep(starts, [row], source_etype=_WORD), typ=_WORD)
        code.store(start, self._place)
        self._bounds = [
            code.gep(spans, [code.add(code.mul(rows, _WORD(number)), row)], source_etype=_WORD)
            for number in range(2 * captures)
        ]
        for bound in self._bounds:
            code.store(start, bound)
        self._match(tree, failed)
        code.branch(finished)

        code.position_at_end(failed)
        code.store(code.add(self._size, _WORD(1)), self._place)
        code.branch(finished)

        code.position_at_end(finished)
        code.store(self._here(), code.gep(ends, [row], source_etype=_WORD))
        code.store(code.add(row, _WORD(1)), counter)
        code.branch(each_row)

        code.position_at_end(done)
        code.ret_void()

    def emit_loop(self, body: Tree) -> None:
        code = self._code
        code.store(self._arguments[0], self._place)
        again, done = code.append_basic_block(), code.append_basic_block()
        code.branch(again)
        code.position_at_end(again)
        start = self._here()
        self._match(body, done)
        code.cbranch(code.icmp_signed(">", self._here(), start), again, done)
        code.position_at_end(done)
        code.ret(start)

    def _variable(self, value: ir.Value) -> ir.Value:
        variable = self._variables.alloca(_WORD)
        self._code.store(value, variable)
        return variable

    def _here(self) -> ir.Value:
        return self._code.load(self._place)

    def _after(self, repeated: frozenset[int] | Loop) -> ir.Value:
        return self._code.call(self._module.skipper(repeated), [self._text, self._size, self._here()])

    def _match(self, tree: Tree, fail: ir.Block) -> ir.Block:
        match tree:
            case Literal(text):
                for word in (text[start : start + 8] for start in range(0, len(text), 8)):
                    kind = ir.IntType(8 * len(word))
                    expected = kind(int.from_bytes(word, "little"))
                    _require(self._code, self._code.icmp_unsigned("==", self._take(kind, fail), expected), fail)
            case Run(codes, least, most) if least == most and least <= 4:
                for _ in range(least):
                    _require(self._code, _is_among(self._code, self._take(_BYTE, fail), codes), fail)
            case Run():
                return self._match_run(tree, fail)
            case Sequence(parts):
                retry = fail
                for part in parts:
                    retry = self._match(part, retry)
                    retry = fail if isinstance(part, Literal) else retry
                return retry
            case Choice(options):
                return self._match_choice(options, fail)
            case Loop():
                self._code.store(self._after(tree), self._place)
            case Capture(number, body):
                self._code.store(self._here(), self._bounds[2 * number])
                retry = self._match(body, fail)
                self._code.store(self._here(), self._bounds[2 * number + 1])
                return retry
        return fail

    def _take(self, kind: ir.IntType, fail: ir.Block) -> ir.Value:
        """The next bytes as one integer."""
        code, here = self._code, self._here()
        after = code.add(here, _WORD(kind.width // 8))
        _require(code, code.icmp_signed("<=", after, self._size), fail)
        code.store(after, self._place)
        return _load(code, self._text, here, kind)

    def _match_run(self, run: Run, fail: ir.Block) -> ir.Block:
        """As long as it can be. One of bounded length is then retried a byte shorter each time."""
        code, here = self._code, self._here()
        if run.most == 1:
            return self._match_choice((Run(run.codes), Sequence(())), fail)
        stop = self._after(run.codes)
        if run.most is None:
            _require(code, code.icmp_signed(">=", stop, code.add(here, _WORD(run.least))), fail)
            code.store(stop, self._place)
            return fail
        limit = code.add(here, _WORD(run.most))
        end = self._variable(code.select(code.icmp_signed("<", stop, limit), stop, limit))
        first_end = self._variable(code.add(here, _WORD(run.least)))
        attempt, retry = code.append_basic_block(), code.append_basic_block()
        code.branch(attempt)
        code.position_at_end(retry)
        code.store(code.sub(code.load(end), _WORD(1)), end)
        code.branch(attempt)
        code.position_at_end(attempt)
        _require(code, code.icmp_signed(">=", code.load(end), code.load(first_end)), fail)
        code.store(code.load(end), self._place)
        return retry

    def _match_choice(self, options: tuple[Tree, ...], fail: ir.Block) -> ir.Block:
        code = self._code
        start, chosen = self._variable(self._here()), self._variable(_WORD(0))
        matched, retry = code.append_basic_block(), code.append_basic_block()
        with code.goto_block(retry):
            retries = code.switch(code.load(chosen), fail)
        for number, option in enumerate(options):
            next_option = code.append_basic_block()
            retries.add_case(_WORD(number), self._match(option, next_option))
            code.store(_WORD(number), chosen)
            code.branch(matched)
            code.position_at_end(next_option)
            code.store(code.load(start), self._place)
        code.branch(fail)
        code.position_at_end(matched)
        return retry
