"""One example of every rewrite: the code before, how to call it, and the code after."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import libcst as cst
from autofix_transforms import edits
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.as_property import as_property, into_method
from autofix_transforms.build_optimizer_later import build_optimizer_later
from autofix_transforms.copy import clone_before, clone_value
from autofix_transforms.cut import detach_after, detach_value
from autofix_transforms.differentiate_base import differentiate_base
from autofix_transforms.drop_memo import drop_memo
from autofix_transforms.flip_flag import flip_flag
from autofix_transforms.grad_mode import enable_grad, remove_switch
from autofix_transforms.keep_graph import keep_graph
from autofix_transforms.make_leaf import flag_last, make_leaf
from autofix_transforms.mask import add_margin, mask_operand
from autofix_transforms.move import move_behind, step_after_loop
from autofix_transforms.no_grad import no_grad
from autofix_transforms.out_of_place import copy_out, out_of_place, return_result
from autofix_transforms.pass_to_checkpoint import pass_to_checkpoint
from autofix_transforms.rebuild_list import rebuild_list
from autofix_transforms.recompute import drop_variable, loop_over, recompute
from autofix_transforms.reduce_loss import reduce_loss
from autofix_transforms.register import add_parameters, convert_inside, wrap_in
from autofix_transforms.restart import reset_after, start_in_loop
from autofix_transforms.set_argument import release_graph, restrict_backward, retain_graph
from autofix_transforms.slice_views import slice_views
from autofix_transforms.statements import written
from autofix_transforms.zero_grad import call_method, zero_after, zero_before


class Finder:
    def __init__(self, source):
        self.source = source

    def __call__(self, text):
        start = self.source.text.index(text)
        return self.source.at(start, start + len(text))

    def statement(self, text):
        return self.source.statement(self(text))

    @property
    def loop(self):
        return self.source.find(self.source.module, cst.For)[-1]


@dataclass(frozen=True)
class Example:
    rewrite: Callable
    before: str
    after: str
    """Or, for a rewrite that must decline, part of its reason."""

    def run(self, data):
        source = Source.parse(data)
        assert not isinstance(source, Declined), source
        return edits.apply(source, self.rewrite(source, Finder(source)))


def example(rewrite, before, after):
    return Example(rewrite, *(textwrap.dedent(text).strip("\n") + "\n" for text in (before, after)))


def of(rewrite, text, *args):
    return lambda source, find: rewrite(source, find(text), *args)


def in_place(before, after):
    return example(of(out_of_place, before), before, after)


def moving(hoisted, use, staying=(), draws=()):
    def rewrite(source, find):
        chain, kept = ([find.statement(text) for text in texts] for texts in (hoisted, staying))
        return recompute(source, chain, kept, find.statement(use), False, {find(call): "draw" for call in draws})

    return rewrite


REWRITES = {
    "operator": in_place("x += y", "x = x + y"),
    "operator-looser": in_place("x /= a + b", "x = x / (a + b)"),
    "operator-same-strength": in_place("x -= a - b", "x = x - (a - b)"),
    "operator-tighter": in_place("self.x += 2 * y", "self.x = self.x + 2 * y"),
    "operator-conditional": in_place("x *= a if b else c", "x = x * (a if b else c)"),
    "operator-on-an-entry": in_place("xs[i] += 1", "xs[i] = xs[i] + 1"),
    "operator-without-spaces": in_place("h+=x", "h=h+x"),
    "operator-before-a-bare-fraction": in_place("f-=.5", "f=f-.5"),
    "operator-without-spaces-before-a-sum": in_place("h*=x+1", "h=h*(x+1)"),
    "returned-without-spaces": example(of(return_result, "x+=1"), "def f(x):\n    x+=1", "def f(x):\n    return x+1"),
    "method": in_place("x.clamp_(0, 1)", "x = x.clamp(0, 1)"),
    "method-chain": example(of(out_of_place, "x.mul_(2)"), "x.mul_(2).add_(1)", "x = x.mul(2).add_(1)"),
    "method-used": example(of(out_of_place, "x.relu_()"), "y = f(x.relu_())", "y = f(x.relu())"),
    "function": example(
        of(out_of_place, "T.relu_(x)"), "import torch as T\nT.relu_(x)", "import torch as T\nx = T.relu(x)"
    ),
    "out": in_place("torch.add(x, 1, out=y)", "y = torch.add(x, 1)"),
    "out-copied": example(of(copy_out, "add(x, out=y[0])"), "add(x, out=y[0])", "y[0].copy_(add(x))"),
    "returned": example(of(return_result, "x += 1"), "def f(x):\n    x += 1", "def f(x):\n    return x + 1"),
    "flag-last": example(
        of(flag_last, "g(3, requires_grad=True) * 2"),
        "w = g(3, requires_grad=True) * 2",
        "w = (g(3) * 2).requires_grad_()",
    ),
    "list-rebuilt": example(
        lambda source, find: rebuild_list(source, find("w -= a + g"), find.loop),
        "for g, w in zip(gs, ws):\n    w -= a + g",
        "ws = [w - (a + g) for g, w in zip(gs, ws)]",
    ),
    "flag": example(of(flip_flag, "nn.ReLU(inplace=True)"), "a = nn.ReLU(inplace=True)", "a = nn.ReLU(inplace=False)"),
    "flag-positional": example(of(flip_flag, "Dropout(p, True)"), "Dropout(p, True)", "Dropout(p, False)"),
    "clone-value": example(of(clone_value, "a + b"), "f(a + b)", "f((a + b).clone())"),
    "clone-before": example(
        of(clone_before, "x[0]", "x"), "if a:\n    x[0] = 1", "if a:\n    x = x.clone()\n    x[0] = 1"
    ),
    "detach": example(of(detach_value, "f(x)", "detach"), "y = f(x)", "y = f(x).detach()"),
    "detach-as-data": example(of(detach_value, "-x", "data"), "y = -x", "y = (-x).data"),
    "detach-each": example(
        of(detach_value, "[f(x) for x in xs]", "detach"), "y = [f(x) for x in xs]", "y = [f(x).detach() for x in xs]"
    ),
    "detach-after": example(
        lambda source, find: detach_after(source, find.statement("step()"), {"s": ("tuple",)}, "detach"),
        "for x in xs:\n    s = f(s)\n    step()",
        "for x in xs:\n    s = f(s)\n    step()\n    s = tuple(each.detach() for each in s)",
    ),
    "registered": example(
        of(wrap_in, "[a, b]", "ModuleList"), "import torch\nx = [a, b]", "import torch\nx = torch.nn.ModuleList([a, b])"
    ),
    "converted-inside": example(
        of(convert_inside, "P(a + b)"), "w = P(a + b).to(d).half()", "w = P((a + b).to(d).half())"
    ),
    "added-to-a-generator": example(
        of(add_parameters, "a.p()", ["b.p()", "w"]), "SGD(a.p(), 1)", "SGD([*a.p(), *b.p(), w], 1)"
    ),
    "added-to-a-sum": example(
        of(add_parameters, "a + b", ["c.p()", "w"]), "SGD(a + b)", "SGD(a + b + list(c.p()) + [w])"
    ),
    "added-to-a-chain": example(of(add_parameters, "chain(a, b)", ["w"]), "SGD(chain(a, b))", "SGD(chain(a, b, [w]))"),
    "masked": example(
        of(mask_operand, "(a - b)", "ok", "1.0"),
        "import torch\n(a - b).log()",
        "import torch\ntorch.where(ok, a - b, 1.0).log()",
    ),
    "margin": example(of(add_margin, "size", "1e-8"), "a / size", "a / (size + 1e-8)"),
    "by-the-base": example(
        of(differentiate_base, "grad(y, (a, b))", "x", ["[0]", "[1]"]),
        "y = f(x)\nda, db = grad(y, (a, b))",
        "y = f(x)\nslope = grad(y, x)[0]\nda, db = slope[0], slope[1]",
    ),
    "leaf": example(of(make_leaf, "w / 8", "detach"), "v = w / 8", "v = (w / 8).detach().requires_grad_()"),
    "no-grad": example(
        lambda source, find: no_grad(source, [find.statement("w -= g")]),
        "import torch as th\nif a:\n    w -= g",
        "import torch as th\nif a:\n    with th.no_grad():\n        w -= g",
    ),
    "no-grad-imports": example(
        lambda source, find: no_grad(source, [find.statement("w -= g")]),
        '"""Doc."""\nfrom torch import nn\nw -= g',
        '"""Doc."""\nimport torch\nfrom torch import nn\nwith torch.no_grad():\n    w -= g',
    ),
    "slices": example(
        of(slice_views, "x.chunk(2, dim=1)"), "a, b = x.chunk(2, dim=1)", "a, b = x.tensor_split(2, dim=1)"
    ),
    "slices-sized": example(
        of(slice_views, "torch.split(x, [2, n, 1])"),
        "a = torch.split(x, [2, n, 1])",
        "a = x.tensor_split([2, 2 + n], dim=0)",
    ),
    "move": example(
        moving(["w.exp()", "a * 2"], "f(b)"),
        "a = w.exp()\nc = 1\nb = a * 2\nfor x in xs:\n    zero()\n    f(b)",
        "c = 1\nfor x in xs:\n    zero()\n    a = w.exp()\n    b = a * 2\n    f(b)",
    ),
    "move-copies-what-is-read": example(
        moving(["w.exp()"], "f(a)", staying=["w.exp()"]),
        "a = w.exp()\nshow(a)\nfor x in xs:\n    f(a)",
        "a = w.exp()\nshow(a)\nfor x in xs:\n    a = w.exp()\n    f(a)",
    ),
    "move-leaves-the-draw": example(
        moving(["w * randn(3)"], "f(a)", draws=["randn(3)"]),
        "a = w * randn(3)\nfor x in xs:\n    f(a)",
        "draw = randn(3)\nfor x in xs:\n    a = w * draw\n    f(a)",
    ),
    "move-keeps-a-string": example(
        moving(["w.to("], "f(a)"),
        'a = w.to("""x\ny""")\nfor x in xs:\n    f(a)',
        'for x in xs:\n    a = w.to("""x\ny""")\n    f(a)',
    ),
    "property": example(
        lambda source, find: as_property(source, [find("self.w * k")], {}),
        "class A:\n    def __init__(self, k):\n        self.w = 1\n        self.v = self.w * k",
        """
        class A:
            def __init__(self, k):
                self.w = 1
                self.k = k

            @property
            def v(self):
                return self.w * self.k
        """,
    ),
    "into-method": example(
        lambda source, find: into_method(source, [find("self.w.exp()")], find("g(self.v)"), {}),
        "class A:\n    def __init__(self):\n        self.v = self.w.exp()\n    def f(self):\n        return g(self.v)",
        """
        class A:
            def __init__(self):
                pass
            def f(self):
                self.v = self.w.exp()
                return g(self.v)
        """,
    ),
    "memo": example(
        of(drop_memo, "g(w)"),
        "def f(k):\n    if k not in seen:\n        seen[k] = g(w)\n    return seen[k]",
        "def f(k):\n    seen[k] = g(w)\n    return seen[k]",
    ),
    "memo-decorator": example(of(drop_memo, "g(w)"), "@cache\ndef f():\n    return g(w)", "def f():\n    return g(w)"),
    "delay": example(
        lambda source, find: move_behind(source, [find.statement("d.step()")], find.statement("b.backward()")),
        "for x in xs:\n    a.backward()\n    d.step()\n    b.backward()\n    g.step()",
        "for x in xs:\n    a.backward()\n    b.backward()\n    d.step()\n    g.step()",
    ),
    "delay-with-its-condition": example(
        lambda source, find: move_behind(source, [find.statement("d.step()")], find.statement("b.backward()")),
        "if warm:\n    a.backward()\n    d.step()\nb.backward()",
        "if warm:\n    a.backward()\nb.backward()\nif warm:\n    d.step()",
    ),
    "second-loop": example(
        lambda source, find: step_after_loop(source, [find.statement("o.step()")], find.loop),
        "for o, a in pairs:\n    a.backward()\n    o.step()",
        "for o, a in pairs:\n    a.backward()\nfor o, a in pairs:\n    o.step()",
    ),
    "inputs": example(of(restrict_backward, "a.backward(g)", "ps"), "a.backward(g)", "a.backward(g, inputs=ps)"),
    "retain": example(of(retain_graph, "a.backward()"), "a.backward()", "a.backward(retain_graph=True)"),
    "release": example(of(release_graph, "b(g, retain_graph=True)"), "b(g, retain_graph=True)", "b(g)"),
    "redo": example(
        moving(["d(x)", "-s"], "b.backward()", staying=["d(x)"]),
        "s = d(x)\nb = -s\ns.backward()\no.step()\nb.backward()",
        "s = d(x)\ns.backward()\no.step()\ns = d(x)\nb = -s\nb.backward()",
    ),
    "loop-over-the-inputs": example(
        lambda source, find: loop_over(source, find.loop, "y", {"x": "xs", "a": "acts"}),
        "for y, r in zip(ys, rs):\n    f(y, r)",
        "for x, a, r in zip(xs, acts, rs):\n    f(y, r)",
    ),
    "list-dropped": example(
        lambda source, find: drop_variable(source, "ys", find.statement("ys.append(1)"), find("g(ys)")),
        "xs, ys = [], []\nfor x in xs:\n    f(x)\n    ys.append(1)\ng(ys)",
        "xs = []\nfor x in xs:\n    f(x)\ng(ys)",
    ),
    "detach-a-global": example(
        lambda source, find: detach_after(source, find.statement("step()"), {"s": ()}, "detach"),
        "def f():\n    step()",
        "def f():\n    global s\n    step()\n    s = s.detach()",
    ),
    "with-gradients": example(
        lambda source, find: remove_switch(source, find.statement("no_grad()")),
        "with no_grad():\n    a = 1\n    b = 2",
        "a = 1\nb = 2",
    ),
    "enable-grad": example(
        of(enable_grad, "g(x)"),
        "import torch\nclass A:\n    def f(x):\n        g(x)",
        "import torch\nclass A:\n    @torch.enable_grad()\n    def f(x):\n        g(x)",
    ),
    "start-in-loop": example(
        lambda source, find: start_in_loop(source, [find.statement("t = 0")], find.loop, ["t"]),
        "t = 0\nn = 1\nfor x in xs:\n    t += x",
        "n = 1\nfor x in xs:\n    t = 0\n    t += x",
    ),
    "reset-after-readers": example(
        lambda source, find: reset_after(source, find.statement("step()"), written("t = 0"), ["t"]),
        "step()\nshow(t)\nrest()",
        "step()\nshow(t)\nt = 0\nrest()",
    ),
    "zero-before": example(of(zero_before, "a = 1", "o"), "a = 1", "o.zero_grad()\na = 1"),
    "zero-after": example(of(zero_after, "a = 1", "o"), "a = 1", "a = 1\no.zero_grad()"),
    "zero-called": example(
        lambda source, _: call_method(source, source.module, "zero_grad"), "o.zero_grad", "o.zero_grad()"
    ),
    "optimizer-later": example(
        lambda source, find: build_optimizer_later(source, find.statement("Opt("), find.statement("load()")),
        "o = Opt(m.parameters())\ns = Decay(o)\nm = load()",
        "m = load()\no = Opt(m.parameters())\ns = Decay(o)",
    ),
    "keep-item": example(of(keep_graph, "a.item()"), "t = a.item() + b", "t = a + b"),
    "keep-float": example(of(keep_graph, "float(a + b)"), "t = 2 * float(a + b)", "t = 2 * (a + b)"),
    "keep-list": example(
        of(keep_graph, "torch.tensor([a, b], dtype=d)"),
        "import torch\nt = torch.tensor([a, b], dtype=d)",
        "import torch\nt = torch.stack([a, b])",
    ),
    "mean": example(of(reduce_loss, "(a * w)", "mean", False), "(a * w).backward()", "(a * w).mean().backward()"),
    "checkpoint": example(
        of(pass_to_checkpoint, "checkpoint(lambda x: x * c, h)", ["c"]),
        "checkpoint(lambda x: x * c, h)",
        "checkpoint(lambda x, c: x * c, h, c)",
    ),
}

DECLINED = {
    "computed-target": in_place("xs[f()] += 1", "evaluated twice"),
    "no-twin": in_place("x.copy_(y)", "no out-of-place twin"),
    "view-target": in_place("x.view(-1).mul_(2)", "no name"),
    "training-is-no-flag": example(of(flip_flag, "F.dropout(x, p, True)"), "F.dropout(x, p, True)", "no `inplace`"),
    "sample": example(
        moving(["g(w)", "d.rsample()"], "f(a)", draws=["d.rsample()"]),
        "d = g(w)\na = d.rsample()\nfor x in xs:\n    f(a)",
        "random numbers",
    ),
    "ignored-line": example(of(out_of_place, "x += 1"), "x += 1  # autofix: ignore", "autofix: ignore"),
    "retained-by-a-variable": example(of(release_graph, "b(retain_graph=k)"), "b(retain_graph=k)", "not simply"),
    "result-needed-sooner": example(
        lambda source, find: move_behind(source, [find.statement("d.step()")], find.statement("b.backward()")),
        "done = d.step()\nshow(done)\nb.backward()",
        "needs a value",
    ),
}
