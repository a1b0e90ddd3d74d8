"""Picklemend's kernel plugin: gathers facts about a failed save or load, and carries out fixes.

This file and `standalone` serve `%load_ext picklemend`. Neither is injected on attaching.
"""

from .standalone.extension import load_ipython_extension, unload_ipython_extension

__all__ = ["load_ipython_extension", "unload_ipython_extension"]
