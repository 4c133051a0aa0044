"""The dictionary feature of DC 3.1, item 4: a convolution over each token's matches in name lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ner_core.features.base import Feature, FeatureConfig, Fusion, IndexedText
from ner_core.features.batch import Batch, Column, TokenColumn
from ner_core.features.dictionary import Dictionary, fold_onto

if TYPE_CHECKING:
    from torch import Tensor

    from ner_core.layers import FeatureModule


@dataclass(frozen=True, kw_only=True)
class GazetteerConfig(FeatureConfig):
    name: ClassVar = "dictionary"
    order: ClassVar = 2

    source: str = "names"  # `names`, `sample` or a directory
    bi_tags: bool = False
    map_labels: bool = True  # map the lists' eleven types onto the corpus's
    per_token: bool = False  # the paper pools over the sentence
    filter_count: int = 30
    fusion: Fusion = "delayed"


@dataclass(frozen=True, eq=False)
class Gazetteer(Feature[GazetteerConfig], config_type=GazetteerConfig):
    config: GazetteerConfig
    dictionary: Dictionary

    @classmethod
    def from_config(cls, config: GazetteerConfig, labels: Sequence[str]) -> Self:
        label_mapping = fold_onto(labels) if config.map_labels else None
        return cls(
            config, Dictionary.build(config.source, bi_tags=config.bi_tags, fold=label_mapping or None)
        )

    def encode(self, text: IndexedText) -> dict[str, Column]:
        return {"gazetteer": TokenColumn(self.dictionary.lookup(text.words), text.word_indices)}

    def build_module(self, *, hidden_size: int, dropout: float) -> FeatureModule:
        from ner_core.layers import Convolution, FeatureModule

        convolution = Convolution(len(self.dictionary.columns), self.config.filter_count)
        return FeatureModule(self.forward, self.config.filter_count, convolution=convolution)

    def forward(self, layers: Any, batch: Batch) -> Tensor:
        from ner_core.ops.rows import gather_rows, pool_max

        x = layers.convolution(batch["gazetteer"].float(), batch.sentences).relu()
        if self.config.per_token:
            return x
        return gather_rows(pool_max(x, batch.sentences), batch.sentences.sequence_ids)  # DC Fig. 3

    def save(self, directory: Path, *, portable: bool) -> tuple[GazetteerConfig, dict[str, Any]]:
        (directory / "dictionary.json").write_text(self.dictionary.to_json(), encoding="utf-8")
        is_path = self.config.source not in ("names", "sample")
        return replace(self.config, source="custom") if is_path else self.config, {}

    @classmethod
    def load(cls, config: GazetteerConfig, state: dict[str, Any], directory: Path) -> Self:
        return cls(config, Dictionary.from_json((directory / "dictionary.json").read_text(encoding="utf-8")))
