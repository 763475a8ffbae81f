"""Turn a sentence into a tested, reviewed branch, under a budget that holds.

The public Python API is what `__all__` names. Every submodule is internal and may change in any release.
"""

__all__ = ["__version__"]
__version__ = "0.1.0"
