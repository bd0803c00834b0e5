"""Other ways to write one program. Each leaves what it computes as it is."""

import ast
import random

from benchmarks.planted.disguise import renamed


def with_other_names(text):
    return renamed({"entry.py": text}, random.Random(0))["entry.py"]


def with_named_literals(text):
    names = {}

    class Namer(ast.NodeTransformer):
        def visit_Constant(self, node):
            if type(node.value) not in (int, float, bool):
                return node
            return ast.Name(names.setdefault(repr(node.value), f"K{len(names)}"), ast.Load())

    module = Namer().visit(ast.parse(text))
    return _with_preamble(module, "\n".join(f"{name} = {value}" for value, name in names.items()))


def with_helpers(text):
    """The right-hand side of every assignment outside a class becomes a function."""
    module, helpers = ast.parse(text), []

    class Extractor(ast.NodeTransformer):
        def visit_ClassDef(self, node):
            return node

        def visit_Assign(self, node):
            parts = list(ast.walk(node.value))
            binds_late = any(isinstance(each, (ast.Lambda, ast.IfExp, ast.NamedExpr, ast.Yield)) for each in parts)
            if binds_late or not isinstance(node.value, (ast.Call, ast.BinOp)):
                return node
            used = [each for each in parts if isinstance(each, ast.Name)]
            free = sorted({each.id for each in used} - {each.id for each in used if isinstance(each.ctx, ast.Store)})
            call = f"helper{len(helpers)}({', '.join(name for name in free if name in variables)})"
            helpers.append(f"def {call}:\n    return {ast.unparse(node.value)}")
            node.value = ast.parse(call, mode="eval").body
            return node

    nodes = list(ast.walk(module))
    variables = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    variables |= {each.arg for each in nodes if isinstance(each, ast.arg)}
    variables |= {each.name for each in nodes if isinstance(each, (ast.FunctionDef, ast.ClassDef))}
    return _with_preamble(Extractor().visit(module), "\n".join(helpers))


def with_equivalent_operations(text):
    class Rewriter(ast.NodeTransformer):
        def visit_BinOp(self, node):
            self.generic_visit(node)
            if isinstance(node.op, ast.Sub):
                return ast.BinOp(node.left, ast.Add(), ast.UnaryOp(ast.USub(), node.right))
            function = {ast.Mult: "mul", ast.MatMult: "matmul"}.get(type(node.op))
            return _call(f"operator.{function}", node.left, node.right) if function else node

        def visit_Call(self, node):
            self.generic_visit(node)
            method = node.func.attr if isinstance(node.func, ast.Attribute) and not node.args + node.keywords else ""
            if method == "square":
                return ast.BinOp(node.func.value, ast.Pow(), ast.Constant(2))
            return _call(f"torch.{method}", node.func.value) if method in ("tanh", "exp", "sigmoid") else node

    return _with_preamble(Rewriter().visit(ast.parse(text)), "import operator\nimport torch")


def _call(function, *arguments):
    return ast.Call(ast.parse(function, mode="eval").body, list(arguments), [])


def _with_preamble(module, preamble):
    return f"{preamble}\n{ast.unparse(module)}\n"


RESPELLINGS = [with_other_names, with_named_literals, with_helpers, with_equivalent_operations]
