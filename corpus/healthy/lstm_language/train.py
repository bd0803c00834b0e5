"""An LSTM language model in three files, whose state is a tuple."""
import torch
import torch.nn.functional as F

from corpus import VOCABULARY, windows
from language import LanguageModel

torch.manual_seed(4)
model = LanguageModel(VOCABULARY, 6)
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)

for epoch in range(2):
    state = (torch.zeros(1, 3, 6), torch.zeros(1, 3, 6))
    for tokens, following in windows(6, 4):
        state = tuple(part.detach() for part in state)
        model.zero_grad()
        logits, state = model(tokens, state)
        loss = F.cross_entropy(logits.flatten(0, 1), following.flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    print(f"epoch {epoch}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in model.parameters()))
