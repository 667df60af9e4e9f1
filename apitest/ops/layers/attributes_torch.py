"""`ParamAttr` and the initialisers compute nothing, so each is its own reference."""

from apitest.ops.layers.attributes import INITIALIZERS, initializer
from apitest.ops.objects import Attributes
from apitest.ops.rules import rule

rule("ParamAttr")(Attributes)
rule(*INITIALIZERS)(initializer)
