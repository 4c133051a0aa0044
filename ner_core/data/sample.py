"""The bundled sample: invented news and biology sentences, generated from a grammar and a seed.

`python -m ner_core.data.sample` regenerates it from `data/sample/wordings.toml`.
"""

import re
import tomllib
from random import Random

from ner_core.files import write_text
from ner_core.paths import BUNDLED_ROOT

SAMPLE_DIRECTORY = BUNDLED_ROOT / "data" / "sample"
SEED = 1
CORPORA = ("news", "gene", "protein")
SPLIT_SIZES = {"train": 600, "dev": 150, "test": 150}
TRAIN_NAME_FRACTION = 0.6  # of each pool of names, that training sentences draw from
GAZETTEER_PROBABILITY = 0.6  # that a name is in its gazetteer

_RULE_REFERENCE = re.compile(r"\{(\w+)\}")
_SLOT_OR_WORD = re.compile(r"<(\w+)([ \w]*)(?::(\w+))?>|\S+")


class _Grammar:
    """Draws only through `Random.random`, the one method that Python keeps the same across versions."""

    def __init__(self, rules: dict[str, str], pool_sizes: dict[str, int], seed: int) -> None:
        self.random = Random(seed).random
        self.rules = {name: re.split(r"[|\n]", choices.strip()) for name, choices in rules.items()}
        self.pools = {
            rule: list(dict.fromkeys(self.expand_rule(rule) for _ in range(size)))
            for rule, size in pool_sizes.items()
        }

    def draw_choice(self, choices: list[str], fraction: float = 1.0) -> str:
        """Draw from the first `fraction` of `choices`."""
        return choices[int(self.random() * fraction * len(choices))]

    def expand_rule(self, rule: str) -> str:
        """Draw an alternative of `rule`, and expand the rules that it refers to."""
        return _RULE_REFERENCE.sub(
            lambda match: self.expand_rule(match[1]), self.draw_choice(self.rules[rule])
        )

    def generate_sentence(self, corpus: str, name_fraction: float) -> str:
        """Return a sentence of `corpus` as lines of token and tag. `name_fraction` limits each pool."""
        lines = []
        for match in _SLOT_OR_WORD.finditer(self.expand_rule(corpus)):
            pool, suffix, label = match.groups()
            text = self.draw_choice(self.pools[pool], name_fraction) + suffix if pool else match[0]
            for index, word in enumerate(text.split()):
                tag = f"{'I' if index else 'B'}-{label}" if label else "O"
                lines.append(f"{word}\t{tag}\n")
        return "".join(lines)


def generate_files(seed: int = SEED) -> dict[str, str]:
    """Return the text of each file for `seed`, by its path relative to `SAMPLE_DIRECTORY`."""
    definition = tomllib.loads((SAMPLE_DIRECTORY / "wordings.toml").read_text(encoding="utf-8"))
    grammar = _Grammar(definition["rules"], definition["pools"], seed)
    files = {}
    for corpus in CORPORA:
        for split, size in SPLIT_SIZES.items():
            name_fraction = TRAIN_NAME_FRACTION if split == "train" else 1.0
            sentences = (grammar.generate_sentence(corpus, name_fraction) for _ in range(size))
            files[f"{corpus}/{split}.tsv"] = "\n".join(sentences)
    for label, pools in definition["lists"].items():
        candidates = (name for pool in pools for name in grammar.pools[pool])
        names = {name for name in candidates if grammar.random() < GAZETTEER_PROBABILITY}
        files[f"names/{label}.txt"] = "".join(f"{name}\n" for name in sorted(names))
    return files


if __name__ == "__main__":
    for relative_path, text in generate_files().items():
        write_text(SAMPLE_DIRECTORY / relative_path, text)
