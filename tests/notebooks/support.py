import json

SETUP = """import torch
torch.manual_seed(0)
x, y = torch.randn(8, 4), torch.randn(8)
trust = torch.zeros(4, requires_grad=True)
optimizer = torch.optim.SGD([trust], lr=0.1)"""

HOISTED = 'title = "Größe <script>alert(1)</script>"\nweights = torch.softmax(trust, dim=0)'

LOOP = """for step in range(6):
    loss = ((x @ weights - y) ** 2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()"""

REPAIRED_LOOP = LOOP.replace("    loss =", "    weights = torch.softmax(trust, dim=0)\n    loss =")

MODEL = """import torch

def predict(x, trust):
    hidden = torch.sigmoid(x @ trust)
    hidden += 1
    return hidden"""

TRAIN_MODEL = LOOP.replace("x @ weights", "predict(x, trust)")


def document(*sources, as_list=True):
    """A notebook whose first cell is Markdown, so that the first source is cell 2."""
    output = {"data": {"text/plain": ['"source": ["é"]']}, "metadata": {"rate": 1e-7}, "output_type": "display_data"}
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Über"]}]
    for source in sources:
        stored = source.splitlines(keepends=True) if as_list else source
        cells.append({"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [output], "source": stored})
    return {"cells": cells, "metadata": {"kernelspec": {"language": "python"}}, "nbformat": 4, "nbformat_minor": 4}


def saved(*sources):
    return (json.dumps(document(*sources), indent=1, ensure_ascii=False) + "\n").encode()


def sources_in(data):
    return ["".join(cell["source"]) for cell in json.loads(data)["cells"][1:]]
