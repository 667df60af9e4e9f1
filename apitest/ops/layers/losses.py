"""Layers that compute a loss."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from apitest.ops.layers.forwarding import forwards, passes_options
from apitest.ops.objects import Arguments, Forwarding
from apitest.ops.registry import describes
from apitest.ops.rules import InvalidCall

ADAPTIVE_LAYER, ADAPTIVE_FUNCTION = (
    "nn.AdaptiveLogSoftmaxWithLoss",
    "paddle.nn.functional.adaptive_log_softmax_with_loss",
)


def _loss(function: str, *names: str, **defaults: Any) -> None:
    passes_options(f"nn.functional.{function}", *(f"nn.{name}" for name in names), **defaults)


_loss("mse_loss", "MSELoss", reduction="mean")
_loss("l1_loss", "L1Loss", reduction="mean")
_loss("smooth_l1_loss", "SmoothL1Loss", "HuberLoss", reduction="mean", delta=1.0, is_huber=True)
_loss("poisson_nll_loss", "PoissonNLLLoss", log_input=True, full=False, epsilon=1e-08, reduction="mean")
_loss("gaussian_nll_loss", "GaussianNLLLoss", full=False, epsilon=1e-06, reduction="mean")
_loss("kl_div", "KLDivLoss", reduction="mean", log_target=False)
_loss("binary_cross_entropy", "BCELoss", weight=None, reduction="mean")
_loss("binary_cross_entropy_with_logits", "BCEWithLogitsLoss", weight=None, reduction="mean", pos_weight=None)
_loss("soft_margin_loss", "SoftMarginLoss", reduction="mean")
_loss("multi_label_soft_margin_loss", "MultiLabelSoftMarginLoss", weight=None, reduction="mean")
_loss("margin_ranking_loss", "MarginRankingLoss", margin=0.0, reduction="mean")
_loss("hinge_embedding_loss", "HingeEmbeddingLoss", margin=1.0, reduction="mean")
_loss("triplet_margin_loss", "TripletMarginLoss", margin=1.0, p=2.0, epsilon=1e-06, swap=False, reduction="mean")
_loss(
    "triplet_margin_with_distance_loss",
    "TripletMarginWithDistanceLoss",
    distance_function=None,
    margin=1.0,
    swap=False,
    reduction="mean",
)
_loss(
    "cross_entropy",
    "CrossEntropyLoss",
    weight=None,
    ignore_index=-100,
    reduction="mean",
    soft_label=False,
    axis=-1,
    use_softmax=True,
    label_smoothing=0.0,
)
_loss("nll_loss", "NLLLoss", weight=None, ignore_index=-100, reduction="mean")
_loss("multi_margin_loss", "MultiMarginLoss", p=1, margin=1.0, weight=None, reduction="mean")
_loss("multi_label_margin_loss", "MultiLabelMarginLoss", reduction="mean")
_loss("rnnt_loss", "RNNTLoss", blank=0, fastemit_lambda=0.001, reduction="mean")


@forwards("nn.functional.cosine_embedding_loss", "nn.CosineEmbeddingLoss")
class CosineEmbeddingLoss(Forwarding):
    def __init__(self, margin: float = 0, reduction: str = "mean") -> None:
        if not -1 <= margin <= 1:
            raise InvalidCall("the margin is not between -1 and 1")
        self.options = {"margin": margin, "reduction": reduction}

    def call(self, state: Mapping[str, Any], input1: Any, input2: Any, label: Any) -> Arguments:
        return (input1, input2, label), self.options


@forwards("nn.functional.ctc_loss", "nn.CTCLoss")
class CTCLoss(Forwarding):
    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        self.options = {"blank": blank, "reduction": reduction, "zero_infinity": zero_infinity}

    def call(
        self,
        state: Mapping[str, Any],
        log_probs: Any,
        labels: Any,
        input_lengths: Any,
        label_lengths: Any,
        norm_by_times: bool = False,
    ) -> Arguments:
        return (log_probs, labels, input_lengths, label_lengths), {"norm_by_times": norm_by_times, **self.options}


@forwards("nn.functional.hsigmoid_loss", "nn.HSigmoidLoss")
class HSigmoidLoss(Forwarding):
    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
    ) -> None:
        # For a custom tree, `num_classes` counts the nodes that are not leaves.
        nodes = num_classes if is_custom else num_classes - 1
        self.parameter("weight", [nodes, feature_size], weight_attr)
        self.parameter("bias", [nodes, 1], bias_attr)
        self.lacks_bias = bias_attr is False
        self.num_classes, self.is_custom = num_classes, is_custom

    def call(
        self, state: Mapping[str, Any], input: Any, label: Any, path_table: Any = None, path_code: Any = None
    ) -> Arguments:
        if self.is_custom != (path_table is not None):
            raise InvalidCall("path_table is given for a custom tree, and only then")
        return (input, label, self.num_classes, state["weight"], state.get("bias"), path_table, path_code), {}


@describes(ADAPTIVE_LAYER, forwards_to=ADAPTIVE_FUNCTION)
class AdaptiveLogSoftmaxWithLoss(Forwarding):
    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
    ) -> None:
        self.cutoffs = [*cutoffs, n_classes]
        if not cutoffs or any(start >= stop for start, stop in pairwise([0, *self.cutoffs])):
            raise InvalidCall("the cutoffs must rise, from 1 to n_classes - 1 at most")
        head_size = cutoffs[0] + len(cutoffs)
        self.parameter("head_weight", [in_features, head_size], weight_attr)
        self.parameter("head_bias", head_size, bias_attr if head_bias else False)
        for number, (start, stop) in enumerate(pairwise(self.cutoffs)):
            hidden_size = int(in_features // div_value ** (number + 1))
            self.parameter(f"tail_weights.{number}.0", [in_features, hidden_size], weight_attr)
            self.parameter(f"tail_weights.{number}.1", [hidden_size, stop - start], weight_attr)

    def call(self, state: Mapping[str, Any], input: Any, label: Any) -> Arguments:
        return (input, label, *self.weights(state)), {}

    def weights(self, state: Mapping[str, Any]) -> tuple[Any, ...]:
        """The function's arguments after the label."""
        clusters = range(len(self.cutoffs) - 1)
        tails = [[state[f"tail_weights.{number}.{part}"] for part in (0, 1)] for number in clusters]
        return state["head_weight"], tails, self.cutoffs, state.get("head_bias")
