"""The supplied `rotate_iou` beside mmdetection3d's own kernel, under NUMBA_ENABLE_CUDASIM=1."""

import runpy
from pathlib import Path

import numpy as np
from mmdet3d.evaluation.functional import kitti_utils
from mmdet3d.evaluation.functional.kitti_utils.rotate_iou import rotate_iou_gpu_eval

original = runpy.run_path(str(Path(kitti_utils.__file__).with_name("rotate_iou.py")))
a, b = np.random.default_rng(0).uniform([0, 0, 1, 1, -4], [3, 3, 4, 2, 4], (2, 9, 5)).astype("f")
for criterion in (-1, 0, 1, 2):
    expected = np.zeros(len(a) * len(b), "f")
    original["rotate_iou_kernel_eval"][1, 64](
        len(a), len(b), a.ravel(), b.ravel(), expected, criterion
    )
    np.testing.assert_allclose(rotate_iou_gpu_eval(a, b, criterion).ravel(), expected, atol=1e-4)
print("agree")
