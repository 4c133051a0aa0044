"""The papers' systems by name, with the papers' own resources. A study's profile may substitute those."""

from dataclasses import replace

from ner_core.features.characters import CharacterEncoderConfig
from ner_core.features.frozen_encoder import ContextualEncoderConfig
from ner_core.features.gazetteer import GazetteerConfig
from ner_core.features.words import WordEmbeddingConfig
from ner_core.models.bilstm.config import BiLSTMConfig

# TL 3.2 to 3.5, with the sizes of 4.2.2 and 4.2.3
_PUBMED = WordEmbeddingConfig(vectors="pubmed", embedding_dim=200, trainable=True, rare_as_unknown=True)
_TL_LSTM = CharacterEncoderConfig(encoder="lstm", embedding_dim=50, hidden_size=200, projection_size=200)
_BERT = ContextualEncoderConfig(encoder="google-bert/bert-base-uncased", layers="last4")
_TL = BiLSTMConfig(num_layers=1, hidden_size=200, dense_size=50, zero_digits=True)

# TL 3.1, 4.1.4 and 4.1.7. The tokens are characters, so the word embedding is a character embedding.
# With only 25 inputs, the LSTM's gates need large initial values to respond.
_CHARACTER = BiLSTMConfig(
    features=(WordEmbeddingConfig(embedding_dim=25, init_std=1.5),),
    num_layers=2,
    hidden_size=128,
    batch_norm=True,
    dropout=0.1,
)

# DC Table 3
_DC_CNN = CharacterEncoderConfig(encoder="cnn", embedding_dim=100, hidden_size=30, max_length=25)
_DC_LSTM = CharacterEncoderConfig(encoder="lstm", embedding_dim=100, hidden_size=128)
_DC = BiLSTMConfig(
    features=(WordEmbeddingConfig(vectors="fasttext-cc"),), num_layers=3, hidden_size=128, dense_size=256
)
DC_GAZETTEER = GazetteerConfig()
DC_ELMO = ContextualEncoderConfig(encoder="elmo", layers="mix", num_lstm_layers=2, fusion="delayed")

PRESETS: dict[str, BiLSTMConfig] = {
    "character": _CHARACTER,
    "filter": replace(_CHARACTER, sequence_classification=True, dense_size=60, head="softmax"),
    "word": replace(_TL, features=(_PUBMED,)),
    "word-char": replace(_TL, features=(_PUBMED, _TL_LSTM)),
    "word-char-attention": replace(_TL, features=(_PUBMED, _TL_LSTM), gated_fusion=True),
    "word-char-bert": replace(_TL, features=(_PUBMED, _TL_LSTM, _BERT)),
    "bert": replace(_TL, features=(_BERT,)),
    "bert-char": replace(_TL, features=(_TL_LSTM, _BERT)),
    "biobert": replace(_TL, features=(replace(_BERT, encoder="dmis-lab/biobert-v1.1"),)),
    "early-cnn": _DC.add_feature(_DC_CNN),
    "early-lstm": _DC.add_feature(_DC_LSTM),
    "delayed-cnn": _DC.add_feature(replace(_DC_CNN, fusion="delayed")),
    "delayed-lstm": _DC.add_feature(replace(_DC_LSTM, fusion="delayed")),
    # Ours, for `ner train`: it needs no download, and a word that training never saw keeps its vector.
    "default": BiLSTMConfig(
        features=(WordEmbeddingConfig(vectors="biomed", trainable=True, min_count=3), _TL_LSTM),
        zero_digits=True,
        scheme="BIOES",
    ),
}
