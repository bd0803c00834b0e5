import torch
from torch import nn

torch.manual_seed(0)
spectra = torch.randn(32, 6)
encoder = nn.Linear(6, 4)
decoder = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 6))
encoder_optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
decoder_optimizer = torch.optim.SGD(decoder.parameters(), lr=0.1)
scaler = torch.amp.GradScaler("cpu")
for step in range(10):
    encoder_optimizer.zero_grad()
    decoder_optimizer.zero_grad()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        codes = encoder(spectra)
        rebuilt = decoder(codes)
        decoder_loss = nn.functional.mse_loss(rebuilt, spectra)
        encoder_loss = nn.functional.l1_loss(rebuilt, spectra) + 0.1 * codes.abs().mean()
    scaler.scale(decoder_loss).backward(inputs=list(decoder.parameters()), retain_graph=True)
    scaler.step(decoder_optimizer)
    scaler.scale(encoder_loss).backward(inputs=list(encoder.parameters()))
    scaler.step(encoder_optimizer)
    scaler.update()
for part in (encoder, decoder):
    print(f"weights {sum(p.abs().sum().item() for p in part.parameters()):.5f}")
