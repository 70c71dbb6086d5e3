"""Finding a function's syntax tree, and preparing its expressions for tracing."""

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from fuzzyctl.compiler.garbage import without_collection
from fuzzyctl.compiler.graph import TraceError

Definition = ast.FunctionDef | ast.Lambda

HOOKS = "__tracer__"
"""The name under which rewritten expressions find the tracer."""


def register_source(file: str, text: str) -> None:
    """Note the `text` that was run as `file`, so that later edits to the file cannot be mistaken for it."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of every function or comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


@lru_cache(maxsize=32)
def _parsed(text: str) -> ast.Module:
    # A collection can let another thread parse meanwhile, which Python 3.11 answers with a SystemError.
    with without_collection():
        return ast.parse(text)


@lru_cache(maxsize=512)
def definition_of(code: CodeType, file: str, verify: bool) -> Definition:
    """The rewritten syntax tree of `code` from `file`. To `verify` is to check that the source still compiles to it."""
    if verify:
        linecache.checkcache(file)
    try:
        module = _parsed("".join(linecache.getlines(file)))
    except SyntaxError:
        raise TraceError("its source has changed") from None
    for top in module.body:
        if not _first_line(top) <= code.co_firstlineno <= (top.end_lineno or 0):
            continue
        found = [node for node in ast.walk(top) if isinstance(node, Definition) and _defines(node, code)]
        # A notebook compiles each statement by itself, which can give other bytecode than the whole cell.
        if found and (not verify or any(_compiles_to(body, file, code) for body in (module.body, [top]))):
            tree: Definition = ast.fix_missing_locations(_Rewriter().visit(_copied(found[-1])))
            return tree
    raise TraceError("its source is not available")


def _copied(tree: Any) -> Any:
    """Several times quicker than `copy.deepcopy`, which counts at every start."""
    if isinstance(tree, list):
        return [_copied(item) for item in tree]
    if not isinstance(tree, ast.AST):
        return tree
    return type(tree)(**{name: _copied(value) for name, value in vars(tree).items()})


def _first_line(node: Any) -> int:
    return int(min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))]))


def _defines(node: Definition, code: CodeType) -> bool:
    if _first_line(node) != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
        return False
    if isinstance(node, ast.FunctionDef):
        return True
    # Several lambdas may share a line.
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [((line or 0, left or 0), (last or 0, right)) for line, last, left, right in code.co_positions() if right]
    return all(start <= first and last <= end for first, last in spans)


def _compiles_to(body: list[ast.stmt], file: str, code: CodeType) -> bool:
    with warnings.catch_warnings(action="ignore"):
        return code in nested_codes(compile(ast.Module(body, []), file, "exec", dont_inherit=True))


def _hook(name: str, at: ast.AST, *arguments: ast.expr, keywords: Any = ()) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), list(keywords)), at)


def _deferred(expression: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)


class _Rewriter(ast.NodeTransformer):
    """Hands to the tracer whatever Python does not let a traced value overload."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        return _hook("call", node, node.func, *node.args, keywords=node.keywords)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _hook("choose", node, node.test, _deferred(node.body), _deferred(node.orelse))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._joined(type(node.op).__name__.lower(), node, [self.visit(value) for value in node.values])

    def _joined(self, word: str, at: ast.AST, values: list[ast.expr]) -> ast.expr:
        first, *rest = values
        return _hook(f"{word}_", at, first, _deferred(self._joined(word, at, rest))) if rest else first

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        return self._joined("and", node, [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("not_", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        return ast.copy_location(ast.Subscript(_hook("items", node, node.value), node.slice, node.ctx), node)

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        return _hook("own_list", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        return _hook("own_list", node, node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        read: Any = copy.copy(node.target)
        read.ctx = ast.Load()
        result = ast.copy_location(ast.BinOp(read, node.op, node.value), node)
        value = _hook("augmented", node, read, result) if isinstance(read, ast.Name) else result
        return ast.copy_location(ast.Assign([node.target], value), node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        plain = ast.Assign([self.visit(node.target)], self.visit(node.value)) if node.value else ast.Pass()
        return ast.copy_location(plain, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            raise TraceError("it changes an object")
        return self.generic_visit(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        raise TraceError("it assigns within an expression")

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.copy_location(ast.arg(node.arg), node)
