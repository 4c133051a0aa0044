"""Output layers: a projection to tag scores, then a CRF (DC Eq. 3) or a softmax (TL Eq. 9).

Every head is decoded by Viterbi over its transition matrix, in which illegal tag sequences are forbidden.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
import torchcrf
from torch import Tensor, nn
from torch.nn import functional as F

from ner_core.data.tag_scheme import get_allowed_transitions
from ner_core.ops import crf
from ner_core.ops.ragged import Layout

IGNORE_INDEX = -100


class Head(nn.Module, ABC):
    """Projects `input_size` values per token to a score for each of `tags`."""

    transition_mask: Tensor  # 0 where a transition is legal, and minus infinity elsewhere

    def __init__(self, input_size: int, tags: Sequence[str]) -> None:
        super().__init__()
        self.projection = nn.Linear(input_size, len(tags))
        self.register_buffer("transition_mask", self._build_legal_transitions(tags).log(), persistent=False)

    def _build_legal_transitions(self, tags: Sequence[str]) -> Tensor:
        return crf.build_transition_matrix(
            *(torch.tensor(legal).float() for legal in get_allowed_transitions(tags))
        )

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # bf16 is too coarse for scores that are summed
            return self.projection(x.float())

    def get_transitions(self) -> Tensor:
        """Return the transition scores [K + 1, K + 1], in which index K is the sentence boundary."""
        return self.transition_mask

    @abstractmethod
    def compute_loss(self, emissions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
        """Return the negative log-likelihood of `tags` given `emissions`, summed over `layout`."""

    @torch.no_grad()
    def copy_tags(self, source: Head, source_ids: Tensor, target_ids: Tensor) -> None:
        """Copy the parameters of the tags `source_ids` in `source` to this head's tags `target_ids`."""
        for (name, target), original in zip(self.named_parameters(), source.parameters(), strict=True):
            if name == "crf.transitions":
                target[target_ids[:, None], target_ids] = original[source_ids[:, None], source_ids].to(target)
            else:
                target[target_ids] = original[source_ids].to(target)


class CRFHead(Head):
    """pytorch-crf holds the parameters, and `ops.crf` computes with them."""

    def __init__(self, input_size: int, tags: Sequence[str]) -> None:
        super().__init__(input_size, tags)
        self.crf = torchcrf.CRF(len(tags))

    def get_transitions(self) -> Tensor:
        learned = crf.build_transition_matrix(
            self.crf.start_transitions, self.crf.transitions, self.crf.end_transitions
        )
        return self.transition_mask + learned

    def compute_loss(self, emissions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
        return crf.compute_nll(emissions, self.get_transitions(), tags, layout)


class SoftmaxHead(Head):
    """Classifies each token independently."""

    def compute_loss(self, emissions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
        return F.cross_entropy(
            emissions, tags.masked_fill(layout.remaining == 0, IGNORE_INDEX), reduction="sum"
        )


class SequenceHead(Head):
    """Classifies a whole sequence by its first row: tag 1, a span of the first token, is positive."""

    def _build_legal_transitions(self, tags: Sequence[str]) -> Tensor:
        legal = torch.zeros(len(tags) + 1, len(tags) + 1)
        legal[-1, :2] = legal[:2, 0] = legal[:2, -1] = 1
        return legal

    def compute_loss(self, emissions: Tensor, tags: Tensor, layout: Layout) -> Tensor:
        is_first = (layout.remaining.roll(1) <= 1) & (layout.remaining > 0)
        return F.cross_entropy(emissions[:, :2], tags.masked_fill(~is_first, IGNORE_INDEX), reduction="sum")
