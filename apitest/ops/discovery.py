"""Finding the files of the families, each of which is a folder here."""

import importlib
from pathlib import Path

# Their references need NumPy too, where the rules of functions need only torch.
_OBJECT_FAMILIES = ("layers", "sequence", "optimizers", "distributions")


def is_torch_file(module: str) -> bool:
    """Whether it holds torch rules or their helpers. Any other file of a family declares Ops, and needs only NumPy."""
    return module.endswith("_torch")


def import_families(*, torch_files: bool, with_objects: bool = True) -> None:
    for path in sorted(Path(__file__).parent.glob("*/[!_]*.py")):
        module = f"{__package__}.{path.parent.name}.{path.stem}"
        if is_torch_file(module) == torch_files and (with_objects or path.parent.name not in _OBJECT_FAMILIES):
            importlib.import_module(module)
