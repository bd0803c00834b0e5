import torch

VOCABULARY = 9


def windows(length, width):
    text = torch.randint(VOCABULARY, (length * width + 1, 3))
    for start in range(0, length * width, width):
        yield text[start : start + width], text[start + 1 : start + width + 1]
