"""Beam search, which keeps each beam's whole sequence instead of tracing it back in the end."""

from functools import partial
from typing import Any

import torch

from apitest.ops.objects_torch import Layer
from apitest.ops.rule_arguments import Tensor, require
from apitest.ops.rules import MissingReference, rule
from apitest.ops.sequence.recurrent_torch import States, map_states


def _of_parents(parents: Tensor, x: Tensor) -> Tensor:
    return x[torch.arange(len(x))[:, None], parents]


@rule("nn.BeamSearchDecoder")
class BeamSearchDecoder(Layer):
    def __init__(
        self,
        cell: Layer,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Any = None,
        output_fn: Any = None,
    ) -> None:
        require(beam_size > 0, "beam_size must be positive")
        require(embedding_fn is not None, "Paddle's cells need their tokens embedded")
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    def decode(self, inits: States, most_steps: int) -> tuple[Tensor, tuple[States, Tensor, Tensor, Tensor]]:
        """The tokens as [batch, time, beam], and the cell's states, the scores, `finished` and the lengths."""
        states = map_states(lambda x: torch.stack([x] * self.beam_size, 1), inits)
        first = states if isinstance(states, Tensor) else states[0]
        require(first.dtype == torch.get_default_dtype(), "the scores have the default dtype, and so must the states")
        beams = first.shape[:2]
        tokens, is_finished = torch.full((*beams, 1), self.start_token), torch.zeros(beams, dtype=torch.bool)
        lengths, scores = torch.zeros(beams, dtype=torch.int64), torch.zeros(beams)
        # The beams start alike, so only one takes part.
        scores[:, 1:] = -torch.inf
        for _ in range(most_steps):
            log_probs, states = self._next(tokens[..., -1], states, is_finished)
            scores, best = (scores[..., None] + log_probs).flatten(1).topk(self.beam_size)
            vocabulary = log_probs.shape[-1]
            inherited, token = partial(_of_parents, best // vocabulary), best % vocabulary
            states, tokens = map_states(inherited, states), torch.cat([inherited(tokens), token[..., None]], -1)
            lengths, is_finished = inherited(lengths + ~is_finished), inherited(is_finished) | (token == self.end_token)
            if is_finished.all():
                break
        return tokens[..., 1:].mT, (states, scores, is_finished, lengths)

    def _next(self, tokens: Tensor, states: States, is_finished: Tensor) -> tuple[Tensor, States]:
        """The log-probabilities of each beam's next token. A finished beam can only repeat the end token."""
        result = self.cell(self.embedding_fn(tokens).flatten(0, 1), map_states(lambda x: x.flatten(0, 1), states))
        logits, states = (map_states(lambda x: x.unflatten(0, tokens.shape), part) for part in result)
        logits = self.output_fn(logits) if self.output_fn else logits
        vocabulary = logits.shape[-1]
        require(0 <= self.end_token < vocabulary, "the end token is outside the vocabulary")
        if self.beam_size > vocabulary:
            raise MissingReference("with more beams than tokens, which impossible ones fill the rest is not defined")
        only_end = torch.where(torch.arange(vocabulary) == self.end_token, 0, -torch.inf)
        return torch.where(is_finished[..., None], only_end, logits.log_softmax(-1)), states
