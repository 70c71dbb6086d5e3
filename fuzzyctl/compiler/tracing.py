"""Tracing Python functions that have `if` statements and loops.

The tracer runs a function's statements one by one. An `if` on a traced value is followed both ways, and the
variables are joined afterwards. A loop over known items is unrolled; in a kernel, a loop with a traced bound stays
a loop. Whatever could give another result on another day, such as a call that reads the clock, raises `TraceError`.
"""

import ast
import builtins
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeVar, cast

import numpy as np

from fuzzyctl.compiler import library
from fuzzyctl.compiler.graph import (
    Node,
    TraceError,
    Value,
    both,
    convert,
    either,
    invert,
    is_traced,
    next_serial,
    select,
)
from fuzzyctl.compiler.library import OwnList, TracedRange
from fuzzyctl.compiler.source import HOOKS, Definition, definition_of
from fuzzyctl.compiler.statements import Undefined, branch, is_number, map_pairs, repeat

F = TypeVar("F", bound=Callable[..., Any])

MAX_TRACED_WORK = 60_000
"""The most operations and statements in one call of a user's function, with its loops unrolled."""

# Variables that no Python name can clash with: whether the rest of this round of a loop is skipped, whether the loop
# is left, whether the function has returned, and what it returned.
_SKIPPING, _LEAVING, _RETURNED, _RESULT = "skipping?", "leaving?", "returned?", "result?"
_FLAGS = (_SKIPPING, _LEAVING, _RETURNED)


def branching(function: F) -> F:
    """Let a `function` of ours use `if`, `while` and `for` on traced values."""

    @functools.wraps(function)
    def traced(*arguments: Any, **keywords: Any) -> Any:
        return _Tracer(trusted=True).run(cast(FunctionType, function), arguments, keywords)

    return cast(F, traced)


def trace_call(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Value]:
    """What a user's `function` returns for traced `arguments`, and the truth of its having raised an exception."""
    tracer = _Tracer(trusted=False)
    return tracer.call(function, *arguments), tracer.raised


class _Tracer:
    """Its public methods are the hooks that rewritten expressions call. `trusted` code is our own."""

    own_list = OwnList

    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted
        #: In which lanes the present statement runs, and in which an exception has been raised.
        self.active: Value = True
        self.raised: Value = False
        self._start = next_serial()

    def run(self, function: FunctionType, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        code = function.__code__
        tree = definition_of(code, code.co_filename, not self.trusted)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        outer = vars(builtins) | function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        if keywords or len(arguments) != code.co_argcount or code.co_kwonlyargcount or tree.args.vararg:
            bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
            bound.apply_defaults()
            given = bound.arguments
        else:
            given = dict(zip(code.co_varnames, arguments, strict=False))
        return _Frame(self, code.co_filename, outer | {HOOKS: self}, given).result(tree)

    def check_work(self) -> None:
        if not self.trusted and next_serial() - self._start > MAX_TRACED_WORK:
            raise TraceError("it is too long when its loops are unrolled")

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self.check_work()
        function = getattr(function, "py_func", function)
        if isinstance(function, MethodType) and not self.trusted:
            function, arguments = function.__func__, (function.__self__, *arguments)
        if isinstance(function, _Closure) or (isinstance(function, FunctionType) and _RESULT in function.__globals__):
            return function(*arguments, **keywords)
        if self.trusted:
            called: Any = library.FOR_KERNELS.get(id(function), function)
            return called(*arguments, **keywords)
        if isinstance(function, FunctionType) and not library.is_numpy(function):
            return self.run(function, arguments, keywords)
        return library.call(function, arguments, keywords, unconditional=self.active is True)

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if not isinstance(condition, Node) or not condition.lanes:
            return branch(condition, then, otherwise)
        condition = convert(condition, bool)
        return branch(condition, lambda: self._where(condition, then), lambda: self._where(~condition, otherwise))

    def _where(self, condition: Value, run: Callable[[], Any]) -> Any:
        outer, self.active = self.active, both(self.active, condition)
        result = run()
        self.active = outer
        return result

    def and_(self, first: Any, second: Callable[[], Any]) -> Any:
        return self.choose(first, second, lambda: first)

    def or_(self, first: Any, second: Callable[[], Any]) -> Any:
        return self.choose(first, lambda: first, second)

    def not_(self, value: Any) -> Any:
        return invert(convert(value, bool))

    def items(self, container: Any) -> Any:
        return container if self.trusted else _Items(self, container)

    def augmented(self, before: Any, after: Any) -> Any:
        """`x += y` changes an array or a list in place, which other names for it see."""
        if self.trusted or not isinstance(before, np.ndarray | list):
            return after
        _Items(self, before)[:] = after
        return before


class _Items:
    """A user's list or array, which a traced value may index and a branch may write to."""

    def __init__(self, tracer: _Tracer, container: Any) -> None:
        self._tracer, self._container = tracer, container

    def __getitem__(self, index: Any) -> Any:
        if not is_traced(index):
            return self._container[index]
        count = len(self._container)
        if not isinstance(self._container, tuple | list | np.ndarray) or count > library.MAX_TABLE:
            raise TraceError("it looks up a long table")
        outside = invert((index >= -count) & (index < count))
        self._tracer.raised = either(self._tracer.raised, both(self._tracer.active, outside))
        position, result = select(index < 0, index + count, index), self._container[0]
        for k in range(1, count):
            result = map_pairs(functools.partial(select, position >= k), self._container[k], result)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        container, active = self._container, self._tracer.active
        # Anything else may outlive the call, and so would carry values from one call to the next.
        if not isinstance(container, OwnList) and getattr(container, "dtype", None) != np.dtype(object):
            raise TraceError("it changes something that it did not make")
        if isinstance(container, np.ndarray) or active is True:
            container[index] = value if active is True else library.where(active, value, container[index])
        else:
            container[index] = map_pairs(functools.partial(select, active), value, container[index])


class _Closure:
    """A function that a traced function defines."""

    def __init__(self, frame: "_Frame", tree: ast.FunctionDef) -> None:
        if tree.decorator_list or tree.args.defaults or tree.args.kwonlyargs or tree.args.vararg:
            raise TraceError("it defines a function with more than plain arguments")
        self._frame, self._tree = frame, tree

    def __call__(self, *arguments: Any) -> Any:
        frame, given = self._frame, dict(zip([each.arg for each in self._tree.args.args], arguments, strict=True))
        return _Frame(frame.tracer, frame.file, frame.outer | frame.variables, given).result(self._tree)


class _Frame:
    """One call. Python itself runs its simple statements, with `variables` as their namespace."""

    def __init__(self, tracer: _Tracer, file: str, outer: dict[str, Any], arguments: dict[str, Any]) -> None:
        self.tracer, self.file, self.outer = tracer, file, outer
        self.variables = {"__builtins__": outer, _RESULT: Undefined, **dict.fromkeys(_FLAGS, False), **arguments}

    def result(self, tree: Definition) -> Any:
        if isinstance(tree, ast.Lambda):
            return self._evaluate(tree.body)
        self._block(tree.body)
        result = self.variables[_RESULT]
        if result is not Undefined and self.variables[_RETURNED] is not True:
            raise TraceError("it returns nothing on some path")
        return None if result is Undefined else result

    def _compiled(self, tree: Any, make: Callable[[], Any], mode: str) -> CodeType:
        if not hasattr(tree, mode):
            setattr(tree, mode, compile(make(), self.file, mode, dont_inherit=True))
        code: CodeType = getattr(tree, mode)
        return code

    def _evaluate(self, expression: ast.expr) -> Any:
        return eval(self._compiled(expression, lambda: ast.Expression(expression), "eval"), self.variables)

    def _assign(self, target: ast.expr, value: Any) -> None:
        def assignment() -> ast.Module:
            statement = ast.copy_location(ast.Assign([target], ast.Name("item?", ast.Load())), target)
            return ast.fix_missing_locations(ast.Module([statement], []))

        self.variables["item?"] = value
        exec(self._compiled(target, assignment, "exec"), self.variables)
        del self.variables["item?"]

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for position, statement in enumerate(statements):
            if self.variables[_SKIPPING] is not False:
                self._unless_skipping(lambda rest=statements[position:]: self._block(rest))  # type: ignore[misc]
                return
            self._statement(statement)

    def _unless_skipping(self, run: Callable[[], None]) -> None:
        skipping = self.variables[_SKIPPING]
        # A flag that is the very condition is known on both sides.
        alike = [flag for flag in _FLAGS if self.variables[flag] is skipping]

        def from_the_start() -> None:
            self.variables |= dict.fromkeys(_FLAGS, False)
            run()

        self._fork(skipping, lambda: self.variables.update(dict.fromkeys(alike, True)), from_the_start)

    def _fork(self, condition: Any, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        before = dict(self.variables)

        def changes(run: Callable[[], None]) -> dict[str, Any]:
            self._restore(before)
            run()
            return {name: value for name, value in self.variables.items() if name != "__builtins__"}

        if isinstance(condition, Node):
            joined = self.tracer.choose(condition, lambda: changes(then), lambda: changes(otherwise))
            self._restore(before | joined)
        else:
            (then if condition else otherwise)()

    def _restore(self, variables: dict[str, Any]) -> None:
        # In place, because lambdas and comprehensions hold this very dictionary.
        self.variables.clear()
        self.variables.update(variables)

    def _statement(self, statement: ast.stmt) -> None:
        variables, tracer = self.variables, self.tracer
        match statement:
            case ast.Assign() | ast.Expr() | ast.Import() | ast.ImportFrom() | ast.Pass():
                exec(self._compiled(statement, lambda: ast.Module([statement], []), "exec"), variables)
            case ast.If(test, body, orelse):
                self._fork(self._evaluate(test), lambda: self._block(body), lambda: self._block(orelse))
            case ast.For(orelse=[]):
                self._for(statement, self._evaluate(statement.iter))
            case ast.While(orelse=[]):
                self._while(statement)
                self._after_loop()
            case ast.Return(value):
                result = None if value is None else self._evaluate(value)
                variables |= {_RESULT: Undefined if value is None else result, **dict.fromkeys(_FLAGS, True)}
            case ast.Break():
                variables[_SKIPPING] = variables[_LEAVING] = True
            case ast.Continue():
                variables[_SKIPPING] = True
            case ast.Assert(test):
                tracer.raised = either(tracer.raised, both(tracer.active, tracer.not_(self._evaluate(test))))
            case ast.Raise():
                tracer.raised = either(tracer.raised, tracer.active)
                variables |= dict.fromkeys(_FLAGS, True)
            case ast.FunctionDef(name):
                variables[name] = _Closure(self, statement)
            case _:
                raise TraceError(f"it has a statement of the kind {type(statement).__name__}")

    def _holds(self, test: Callable[[], Any]) -> Any:
        return self.tracer.and_(self.tracer.not_(self.variables[_LEAVING]), test)

    def _round(self, body: Sequence[ast.stmt]) -> None:
        self.tracer.check_work()
        self._block(body)
        self.variables[_SKIPPING] = self.variables[_LEAVING]

    def _after_loop(self) -> None:
        self.variables[_SKIPPING] = self.variables[_LEAVING] = self.variables[_RETURNED]

    def _while(self, loop: ast.While) -> None:
        """Rounds are unrolled for as long as the test has a known result."""
        while self.variables[_LEAVING] is False and not is_traced(holds := self._evaluate(loop.test)):
            if not holds:
                return
            self._round(loop.body)
        if self.variables[_LEAVING] is False or (self.tracer.trusted and self.variables[_LEAVING] is not True):
            self._loop(loop, lambda: self._evaluate(loop.test), lambda: self._round(loop.body))
        else:
            self._unless_skipping(lambda: self._while(loop))

    def _for(self, loop: ast.For, items: Iterable[Any] | TracedRange) -> None:
        def one(item: Any) -> None:
            self._assign(loop.target, item)
            self._round(loop.body)

        if isinstance(items, TracedRange):
            counter = f"counter {loop.lineno}?"
            self.variables[counter] = items.start

            def counted() -> None:
                item = self.variables[counter]
                one(item)
                self.variables[counter] = item + items.step

            self._loop(loop, lambda: items.includes(self.variables[counter]), counted, counter)
        else:
            for item in items:
                if self.variables[_SKIPPING] is True:
                    break
                self._unless_skipping(functools.partial(one, item))
        self._after_loop()

    def _loop(self, loop: ast.stmt, test: Callable[[], Any], body: Callable[[], None], *counters: str) -> None:
        """A loop that stays one. It carries the variables that it assigns from round to round."""
        if not self.tracer.trusted:
            raise TraceError("the length of a loop depends on its numbers")
        parts = list(ast.walk(loop))
        names = [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]
        exits = any(isinstance(part, ast.Break | ast.Return) for part in parts)
        names = list(dict.fromkeys([*counters, *names, *([_LEAVING, _RETURNED] if exits else [])]))
        before = dict(self.variables) | {name: Undefined() for name in names}
        start = {name: value for name in names if _can_be_carried(value := self.variables.get(name))}

        def holds(values: dict[str, Any]) -> Any:
            self._restore(before | values)
            return self._holds(test)

        def following(values: dict[str, Any]) -> dict[str, Any]:
            self._restore(before | values | dict.fromkeys(_FLAGS, False))
            body()
            if self.variables[_RESULT] is not before[_RESULT]:
                raise TraceError("a loop returns a value: assign it, and break")
            return {name: self.variables[name] for name in start}

        self._restore(before | repeat(holds, following, start))


def _can_be_carried(value: Any) -> bool:
    return is_number(value) or isinstance(value, tuple | list)
