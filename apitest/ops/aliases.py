"""How Paddle spells one thing in several ways: function, method and in-place forms, and keyword aliases."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from apitest.cases.names import PLAIN_OPERATORS
from apitest.core.program import owner_of

# Where `Tensor.<name>` looks for its function.
_METHOD_HOMES = ("", "linalg.", "signal.", "nn.functional.")
# Namespaces that re-export the top-level functions.
_MIRRORS = ("tensor.", "functional.")
# Namespaces whose functions have kernels of their own, whatever they are called.
SEPARATE_NAMESPACES = ("sparse", "compat", "geometric", "vision", "init", "distribution")


# Paddle accepts torch's names for many parameters. Each alias stands for the first of these that the API has.
KEYWORD_ALIASES: dict[str, tuple[str, ...]] = {
    "input": ("x", "arr", "values"),
    "self": ("x",),
    "tensor": ("x", "arr"),
    "tensors": ("x", "inputs"),
    "x": ("input",),
    "other": ("y",),
    "mat2": ("y",),
    "exponent": ("y",),
    "dim": ("axis", "axes"),
    "dims": ("axis", "perm", "axes", "repeat_times"),
    "keepdims": ("keepdim",),
    "size": ("shape", "shape_or_dtype"),
    "sizes": ("shape",),
    "dtype": ("shape_or_dtype",),
    "n": ("num_rows",),
    "m": ("num_columns",),
    "dimension": ("axis",),
    "sections": ("num_or_indices",),
    "indices_or_sections": ("num_or_indices",),
    "end": ("stop",),
    "obj": ("x",),
    "device": ("place",),
    "eps": ("epsilon",),
    "index": ("indices",),
    "indices": ("index", "num_or_indices"),
    "src": ("values", "value", "updates"),
    "source": ("value",),
    "target": ("label",),
    "start_dim": ("start_axis",),
    "end_dim": ("stop_axis",),
    "dim1": ("axis1",),
    "dim2": ("axis2",),
    "ord": ("p",),
    "A": ("x",),
    "B": ("y",),
    "vec2": ("y",),
    "x1": ("x",),
    "x2": ("y",),
    "lambd": ("threshold", "lam"),
    "from": ("min", "from_"),
    "to": ("max",),
    "boundaries": ("sorted_sequence",),
    "elements": ("x",),
    "test_elements": ("test_x",),
    "output_size": ("output_sizes",),
    "kernel_size": ("kernel_sizes",),
    "stride": ("strides",),
    "padding": ("paddings",),
    "dilation": ("dilations",),
    "return_indices": ("return_mask",),
    "steps": ("num",),
    "split_size_or_sections": ("num_or_sections",),
}


def short_name(api: str) -> str:
    return api.removeprefix("paddle.")


def related_names(api: str) -> Iterator[str]:
    """Short names under which to look `api` up, the closest first: itself, its function, their out-of-place forms."""
    name = short_name(api)
    if owner := owner_of(api):
        yield from (name, short_name(owner))
        return
    for form in (name, name[:-1]) if name.endswith("_") and not name.endswith("__") else (name,):
        yield form
        leaf = form.rpartition(".")[2]
        if form.startswith("Tensor."):
            yield from (home + leaf for home in _METHOD_HOMES)
        elif form.startswith(_MIRRORS):
            yield from (leaf, f"linalg.{leaf}")
        elif form.startswith("_C_ops.") and leaf in PLAIN_OPERATORS:
            yield leaf


def has_torch_form(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the arguments after the tensor of a `gather` or a `scatter` start with the axis, as torch's do."""
    return isinstance(args[0], int) if args else "dim" in kwargs


def resolve_aliases(kwargs: Mapping[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    """`kwargs` with each alias replaced by the parameter that it stands for."""
    resolved = {}
    for key, value in kwargs.items():
        if key not in parameters:
            targets = KEYWORD_ALIASES.get(key, ())
            key = next((target for target in targets if target in parameters and target not in kwargs), key)
        resolved[key] = value
    return resolved
