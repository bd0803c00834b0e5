"""What a report says about a sandbox that was more open than its layer's name suggests."""

from __future__ import annotations

from autofix.model.job import Access, Layer
from autofix.run.sandbox._layers import best_layer, weakness


def sandbox_notes(layer: Layer | None, access: Access) -> tuple[str, ...]:
    if layer is None:
        return ()
    weak = weakness(layer, access)
    # Every report states the limits of the `redirect` layer.
    notes = [weak] if weak and layer != "redirect" else []
    effects = {
        "allow_network": access.network and "the script could use the network",
        "writable": access.writable and f"writes in {', '.join(map(str, access.writable))} were real",
        "sandbox": access.layer and layer != best_layer() and f"the {layer} layer stood in for a stronger one",
        "allow_weak_sandbox": weak and "a weak sandbox was accepted unasked",
    }
    opened = [
        f"{effect} (`{key.replace('_', '-')}`)" for key, effect in effects.items() if effect and key in access.settings
    ]
    if opened:
        notes.append(f"The settings in {access.settings_file} opened the sandbox: {'; '.join(opened)}.")
    return tuple(notes)
