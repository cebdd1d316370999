"""Drop-ins for other libraries' point operators, and `install`, which supplies them by those
libraries' own names. All but `install` need PyTorch.
"""

from pointkit import _pickles
from pointkit.compat._hook import install

__all__ = ["install"]

_pickles.publish(__name__)
