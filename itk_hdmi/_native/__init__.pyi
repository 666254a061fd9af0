from typing import Any

def __getattr__(name: str) -> Any: ...  # the modules that are compiled from cython_src
