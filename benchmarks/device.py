"""The search in PyTorch against the native one, and against torch.cdist with topk. d = 50, k = 1, float32."""

import argparse

import numpy as np
import torch
from measuring import header, row, timed

from itk_hdmi.neighbors import all_nearest
from itk_hdmi.parallel import thread_count


def cdist_and_topk(points: np.ndarray, device: torch.device) -> np.ndarray:
    stored = torch.tensor(points, device=device)
    tiles = stored.split(max(1, (2**28 if device.type == "cuda" else 2**24) // len(points)))
    return torch.cat([torch.cdist(tile, stored).topk(2, largest=False).indices for tile in tiles]).cpu().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", type=torch.device)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**5, 10**6])
    arguments = parser.parse_args()
    device, rng = arguments.device, np.random.default_rng(0)
    all_nearest(warm_up := rng.random((5000, 50), np.float32), device=device)
    cdist_and_topk(warm_up, device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU tensors", f"and {thread_count()} cores")
    header("n", "On the device (s)", "Native (s)", "cdist and topk (s)", "Native ÷ device", "Same neighbours")
    for count in arguments.sizes:
        points = rng.random((count, 50), np.float32)
        ours, found = timed(lambda points=points: all_nearest(points, device=device))
        native, expected = timed(lambda points=points: all_nearest(points))
        plain = timed(lambda points=points: cdist_and_topk(points, device))[0]
        row(f"{count:,}", ours, native, plain, native / ours, f"{(found.indices == expected.indices).mean():.4%}")


if __name__ == "__main__":
    main()
