import torch
from torch import nn


class LanguageModel(nn.Module):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.lstm = nn.LSTM(width, width)
        self.squash = nn.Tanh()
        self.drop = nn.Dropout(0.2)
        self.decode = nn.Linear(width, vocabulary)
        self.open_forget_gate(width)

    @torch.no_grad()
    def open_forget_gate(self, width):
        self.lstm.bias_hh_l0[width : 2 * width] = 1.0

    def forward(self, tokens, state):
        outputs, state = self.lstm(self.embed(tokens), state)
        return self.decode(self.drop(self.squash(outputs))), state
