"""A tiny data set in KITTI's layout: a generated road, with boxes of points for its objects."""

import numpy as np

HEIGHT = 1.7  # of the sensor above the road
SIZES = {"Car": (3.9, 1.6, 1.5), "Pedestrian": (0.8, 0.6, 1.7), "Cyclist": (1.8, 0.6, 1.7)}
CAMERA = "700 0 620 0 0 700 190 0 0 0 1 0"
CALIBRATION = {
    **{f"P{number}": CAMERA for number in range(4)},
    "R0_rect": "1 0 0 0 1 0 0 0 1",
    "Tr_velo_to_cam": "0 -1 0 0 0 0 -1 0 1 0 0 0",
    "Tr_imu_to_velo": "1 0 0 0 0 1 0 0 0 0 1 0",
}


def frame(seed):
    rng = np.random.default_rng(seed)
    points, labels = [rng.uniform([3, -15, -HEIGHT], [40, 15, 0.02 - HEIGHT], (8000, 3))], []
    for place, (name, size) in enumerate([*SIZES.items()] * 2):
        x, y, yaw = 8 + 3.5 * place, rng.uniform(2, 4) * (-1) ** place, rng.uniform(-1, 1)
        local = rng.uniform([-0.5, -0.5, 0], [0.5, 0.5, 1], (400, 3)) * size
        flat = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * yaw) + complex(x, y)
        points.append(np.column_stack([flat.real, flat.imag, local[:, 2] - HEIGHT]))
        pixels = [620, 190] - 700 * points[-1][:, 1:] / points[-1][:, :1]
        turn = -yaw - np.pi / 2
        numbers = *pixels.min(0), *pixels.max(0), *size[::-1], -y, HEIGHT, x, turn
        labels.append(f"{name} 0 0 {turn:.2f} " + " ".join(f"{n:.2f}" for n in numbers))
    return np.pad(np.concatenate(points), [(0, 0), (0, 1)]).astype(np.float32), "\n".join(labels)


def generate(root):
    from matplotlib.image import imsave  # which the GPU check does not have

    splits = {"train": [0, 1], "val": [2, 3], "test": [0], "trainval": [0, 1, 2, 3]}
    (root / "ImageSets").mkdir(parents=True)
    for split, frames in splits.items():
        (root / "ImageSets" / f"{split}.txt").write_text("".join(f"{n:06}\n" for n in frames))
    for part, number in [*(("training", n) for n in range(4)), ("testing", 0)]:
        points, labels = frame(number)
        files = {
            "velodyne/{}.bin": points.tofile,
            "image_2/{}.png": lambda path: imsave(path, np.zeros((375, 1242, 3))),
            "label_2/{}.txt": lambda path, text=labels: path.write_text(text + "\n"),
            "calib/{}.txt": lambda path: path.write_text(
                "".join(f"{k}: {v}\n" for k, v in CALIBRATION.items())
            ),
            "planes/{}.txt": lambda path: path.write_text(
                f"# Plane\nWidth 4\nHeight 1\n0 -1 0 {HEIGHT}\n"
            ),
        }
        for name, save in files.items():
            path = root / part / name.format(f"{number:06}")
            path.parent.mkdir(parents=True, exist_ok=True)
            save(path)
