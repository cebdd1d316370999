from pointkit._adjacent_difference import _adjacent_difference
from pointkit.torch._register import register

register(_adjacent_difference, "flags")
