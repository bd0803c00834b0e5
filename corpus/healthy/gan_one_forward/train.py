"""A least-squares GAN that takes both gradients from one forward pass, then steps twice."""
import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_


def layers(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.Tanh(), nn.Linear(8, outputs))


def fit(forger, judge, rounds):
    forger_opt = torch.optim.Adam(forger.parameters(), lr=0.02)
    judge_opt = torch.optim.Adam(judge.parameters(), lr=0.04)
    judge_decay = torch.optim.lr_scheduler.ExponentialLR(judge_opt, 0.9)
    for turn in range(rounds):
        genuine = torch.rand(10, 2) + 1
        forged = forger(torch.randn(10, 2))
        verdict = judge(forged)
        judge_loss = (judge(genuine) - 1).pow(2).mean() + verdict.pow(2).mean()
        forger_loss = (verdict - 1).pow(2).mean()

        judge_opt.zero_grad()
        judge_loss.backward(retain_graph=True)
        forger_opt.zero_grad()
        forger_loss.backward(inputs=list(forger.parameters()))

        clip_grad_norm_(judge.parameters(), 0.5)
        judge_opt.step()
        judge_decay.step()
        forger_opt.step()
        print(f"{turn}: {judge_loss.item():.6f} {forger_loss.item():.6f}")


torch.manual_seed(8)
pair = layers(2, 2), layers(2, 1)
fit(*pair, 10)
print(*(f"{p.norm():.6f}" for net in pair for p in net.parameters()))
