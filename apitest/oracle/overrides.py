"""The file of per-API tolerances."""

from pathlib import Path

from pydantic import Field, model_validator

from apitest.core.settings import Tolerance
from apitest.system.yaml_files import Schema, YamlFile

FORMAT_VERSION = 1


class _Override(Schema):
    atol: float | None = Field(None, ge=0, allow_inf_nan=False)
    rtol: float | None = Field(None, ge=0, allow_inf_nan=False)
    bitwise: bool = False
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _is_one_kind(self) -> "_Override":
        if self.bitwise == (self.atol is not None or self.rtol is not None):
            raise ValueError("give atol or rtol, or else `bitwise: true`")
        return self


class _Overrides(Schema):
    version: int = Field(ge=1)
    apis: dict[str, _Override]


def load_overrides(path: Path) -> dict[str, Tolerance]:
    file = YamlFile(path)
    apis = file.parse(_Overrides, FORMAT_VERSION).apis
    for pattern in apis:
        if not pattern.startswith(("paddle.", "*")):
            raise file.error(["apis", pattern], "an API name starts with `paddle.`")
    return {pattern: Tolerance(item.atol or 0.0, item.rtol or 0.0, item.bitwise) for pattern, item in apis.items()}
