"""The neighbour search against its peers, on two threads, with the build included."""

from collections.abc import Callable
from functools import partial

import numpy as np
from measuring import best_times, header, peak_memory, row, run_parts, timed
from numpy.typing import NDArray

from itk_hdmi.neighbors import KDTree, all_nearest

ROWS = [(10**5, 1), (10**5, 3), (10**6, 3), (10**5, 5), (10**5, 10), (20_000, 20), (10_000, 50)]


def uniform(count: int, dimension: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random((count, dimension), np.float32)


def patches(name: str, count: int) -> NDArray[np.float32]:
    """3 pixels a side, from a real image, background and repeats included."""
    from problems import load

    pixels = load(name).pixels
    windows = np.lib.stride_tricks.sliding_window_view(pixels, [3] * (pixels.ndim - 1), range(pixels.ndim - 1))
    shape = windows.shape[: pixels.ndim - 1]
    return windows[np.unravel_index(np.random.default_rng(0).choice(np.prod(shape), count, False), shape)].reshape(
        count, -1
    )


def _peers(points: NDArray, k: int) -> dict[str, Callable]:
    import faiss
    import pykdtree.kdtree
    import pynanoflann
    import quitefastmst
    import scipy.spatial

    def nanoflann() -> None:
        tree = pynanoflann.KDTree(k + 1)
        tree.fit(points)
        tree.kneighbors(points, n_jobs=2)

    count, dimension = points.shape
    return {
        "scipy": lambda: scipy.spatial.KDTree(points).query(points, k + 1, workers=2),
        "pykdtree": lambda: pykdtree.kdtree.KDTree(points).query(points, k + 1),
        "pynanoflann": nanoflann,
        "quitefastmst": (lambda: quitefastmst.knn_euclid(points, k)) if dimension > 1 else None,
        "faiss flat": (lambda: faiss.knn(points, points, k + 1)) if count <= 50_000 else None,
    }


def peers() -> None:
    cases = [(f"uniform {n:,} × {d}", uniform(n, d), 1) for n, d in ROWS]
    cases += [("uniform 100,000 × 3", uniform(10**5, 3), 10), ("uniform 20,000 × 20", uniform(20_000, 20), 10)]
    cases += [("camera patches 100,000 × 9", patches("photos/camera.png", 10**5), k) for k in (1, 10)]
    cases += [("brain patches 20,000 × 27", patches("brainweb/t1.mha", 20_000), 1)]
    header("Points", "k", "Ours (s)", *_peers(uniform(9, 2), 1), "Fastest peer ÷ ours")
    for name, points, k in cases:
        tools = _peers(points, k)
        times = {peer: timed(run)[0] for peer, run in tools.items() if run}
        fastest = min(times, key=times.get)
        ours, again = best_times(
            [partial(all_nearest, points, k, threads=2), tools[fastest]], 5 if times[fastest] < 1 else 2
        )
        times[fastest] = min(times[fastest], again)
        row(name, k, ours, *(times.get(peer, "") for peer in tools), times[fastest] / ours)


def costs() -> None:
    """Where the choice between tree and tiles comes from."""
    header("Points", "Share visited", "Tree (ms)", "Tiles (ms)", "Auto (ms)")
    for count, dimension in [
        (500, 3),
        (1000, 3),
        (2000, 6),
        (2000, 10),
        (20_000, 10),
        (20_000, 13),
        (20_000, 16),
        (20_000, 30),
    ]:
        points = uniform(count, dimension)
        times = best_times([partial(all_nearest, points, method=method) for method in ("tree", "tiles", "auto")])
        row(f"{count:,} × {dimension}", KDTree(points).share_visited(), *(1000 * seconds for seconds in times))


def updates() -> None:
    header("Perturbation", "Build (s)", "Update (s)", "Update ÷ build", "Update and search ÷ build and search")
    points = uniform(10**6, 5) * 2 - 1
    for sigma in (0.001, 0.01, 0.1):
        moved, rounds = points + np.random.default_rng(1).uniform(-sigma, sigma, points.shape).astype(np.float32), []
        for _ in range(3):
            tree = KDTree(points)
            building, fresh = timed(partial(KDTree, moved))
            rounds.append(
                [
                    building,
                    timed(partial(tree.update, moved))[0],
                    timed(fresh.all_nearest)[0],
                    timed(tree.all_nearest)[0],
                ]
            )
        build, update, search, later_search = np.min(rounds, axis=0).tolist()
        row(f"±{sigma}", build, update, update / build, (update + later_search) / (build + search))


def scale() -> None:
    header("Points", "Time (s)", "Peak beyond the interpreter's ÷ (4 × input + output)")
    start = "from neighbors import *; from measuring import best_times\n"
    interpreter = peak_memory(start)[0]
    for count in (10**6, 10**7):
        peak, seconds = peak_memory(
            f"{start}points = uniform({count}, 4); print(*best_times([lambda: all_nearest(points) and None]))"
        )
        row(f"{count:,} × 4", float(seconds), (peak - interpreter) / (count * (4 * 16 + 4 + 8 + 4)))
    dense = uniform(10**6, 4)
    sparse = dense * (dense[:, :1] < 0.1)
    times = best_times([partial(all_nearest, points) for points in (sparse, dense)])
    print(f"\n90% background takes {times[0] / times[1]:.2f} of the time of none.")


if __name__ == "__main__":
    run_parts(__doc__, peers, costs, updates, scale)
