from pointkit._farthest_point_sample import _farthest_point_sample
from pointkit.torch._register import register

register(_farthest_point_sample, "idx")
