"""What the configuration of every model family has: its features and its tag scheme."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from ner_core.data.tag_scheme import TagScheme
from ner_core.features.base import FEATURE_TYPES, FeatureConfig
from ner_core.features.featurizer import Featurizer

if TYPE_CHECKING:
    from ner_core.models.base import Model


@dataclass(frozen=True, kw_only=True)
class ModelConfig(ABC):
    """A frozen description of a model. `features` holds at most one configuration of each name."""

    features: tuple[FeatureConfig, ...] = ()
    zero_digits: bool = False  # vocabularies treat every digit as 0
    scheme: TagScheme = "BIO"

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", tuple(sorted(self.features, key=lambda feature: feature.order)))

    def get_feature(self, name: str) -> Any:
        """Return the configuration of the feature `name`, or None if the model lacks it."""
        return next((feature for feature in self.features if feature.name == name), None)

    def add_feature(self, feature: FeatureConfig) -> Self:
        """Return the configuration with `feature`, which replaces one of the same name."""
        return replace(self, features=(*self.remove_feature(feature.name).features, feature))

    def remove_feature(self, name: str) -> Self:
        """Return the configuration without the feature `name`."""
        return replace(self, features=tuple(feature for feature in self.features if feature.name != name))

    def replace_feature(self, name: str, **changes: Any) -> Self:
        """Return the configuration with `changes` to the fields of the feature `name`."""
        return self.add_feature(replace(self.get_feature(name), **changes))

    def create_featurizer(self, labels: Sequence[str]) -> Featurizer:
        """Open the features' resources, and return a featurizer of `labels` with empty vocabularies."""
        features = {
            config.name: FEATURE_TYPES[type(config)].from_config(config, labels) for config in self.features
        }
        return Featurizer(
            labels=list(labels), scheme=self.scheme, features=features, zero_digits=self.zero_digits
        )

    @abstractmethod
    def create_model(self, featurizer: Featurizer) -> Model:
        """Return an untrained model for the vocabularies of `featurizer`."""
