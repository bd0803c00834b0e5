import torch


class StageFailed(Exception):
    pass


def run_stage(stage):
    try:
        return stage()
    except RuntimeError:
        raise StageFailed(f"stage {stage.__name__} did not finish") from None


def calibrate():
    readings = torch.randn(32, 3)
    truth = readings @ torch.tensor([0.5, -1.0, 2.0])
    gains = torch.zeros(3, requires_grad=True)
    for step in range(10):
        loss = (readings @ gains - truth).square().mean()
        loss.backward()
        gains -= 0.1 * gains.grad
        gains.grad.zero_()
    return gains


torch.manual_seed(0)
print("gains", [round(gain, 5) for gain in run_stage(calibrate).tolist()])
