"""The format `spacy`: a `DocBin`, which is zlib-compressed MessagePack with a row of integers for each token.

Importing spaCy imports torch, and its reader has no size limit. So this module reads and writes the layout
that `DocBin` documents, and the tests check both directions against spaCy.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgpack

from ner_core.data.formats import source
from ner_core.data.formats.context import ReadContext
from ner_core.data.formats.offsets import AnnotatedText, RawSpan
from ner_core.data.formats.spans import build_span_sentences
from ner_core.data.types import Sentence
from ner_core.errors import InputError

_FLAG_NAMES = (
    "IS_ALPHA IS_ASCII IS_DIGIT IS_LOWER IS_PUNCT IS_SPACE IS_TITLE IS_UPPER LIKE_URL LIKE_NUM LIKE_EMAIL "
    "IS_STOP IS_OOV_DEPRECATED IS_BRACKET IS_QUOTE IS_LEFT_PUNCT IS_RIGHT_PUNCT IS_CURRENCY "
)
_ATTRIBUTE_AND_POS_NAMES = (
    "ID ORTH LOWER NORM SHAPE PREFIX SUFFIX LENGTH CLUSTER LEMMA POS TAG DEP ENT_IOB ENT_TYPE HEAD "
    "SENT_START SPACY PROB LANG ADJ ADP ADV AUX CONJ CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ "
    "SYM VERB X EOL SPACE "
)
_LABEL_NAMES = (
    "PERSON NORP FACILITY ORG GPE LOC PRODUCT EVENT WORK_OF_ART LANGUAGE LAW DATE TIME PERCENT MONEY "
    "QUANTITY ORDINAL CARDINAL acomp advcl advmod agent amod appos attr aux auxpass cc ccomp complm conj "
    "cop csubj csubjpass dep det dobj expl hmod hyph infmod intj iobj mark meta neg nmod nn npadvmod "
    "nsubj nsubjpass num number oprd obj obl parataxis partmod pcomp pobj poss possessive preconj prep "
    "prt punct quantmod relcl rcmod root xcomp acl ENT_KB_ID MORPH ENT_ID IDX _ "
)
# spaCy identifies a string by its hash, except these, which it numbers in this order.
_RESERVED_STRINGS = [
    "",
    *_FLAG_NAMES.split(),
    *(f"FLAG{number}" for number in range(19, 64)),
    *_ATTRIBUTE_AND_POS_NAMES.split(),
    *(f"DEPRECATED{number:03}" for number in range(1, 277)),
    *_LABEL_NAMES.split(),
]
RESERVED_IDS = {string: index for index, string in enumerate(_RESERVED_STRINGS)}
_ATTRIBUTES = [RESERVED_IDS[name] for name in ("ORTH", "ENT_IOB", "ENT_TYPE")]
_MISSING, _INSIDE, _OUTSIDE, _BEGIN = range(4)  # the values of ENT_IOB
_MULTIPLIER, _MASK = 0xC6A4A7935BD1E995, 2**64 - 1


class DocToken(NamedTuple):
    """A token of a spaCy `Doc`. White space other than one trailing space is a token too."""

    text: str
    has_space: bool
    iob: int
    label: str


def get_string_id(string: str) -> int:
    """Return spaCy's ID of `string`: its reserved number, or else its MurmurHash64A with the seed 1."""
    if string in RESERVED_IDS:
        return RESERVED_IDS[string]
    data = string.encode()
    state = (1 ^ len(data) * _MULTIPLIER) & _MASK
    tail_start = len(data) - len(data) % 8
    for (word,) in struct.iter_unpack("<Q", data[:tail_start]):
        word = word * _MULTIPLIER & _MASK
        state = (state ^ (word ^ word >> 47) * _MULTIPLIER) * _MULTIPLIER & _MASK
    if tail := data[tail_start:]:
        state = (state ^ int.from_bytes(tail, "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> 47) * _MULTIPLIER & _MASK
    return state ^ state >> 47


def read(data: bytes, context: ReadContext) -> list[Sentence]:
    """Read the text and the entities (`doc.ents`) of each document of the DocBin `data`."""
    context.location_unit = "record"
    try:
        decompressor = zlib.decompressobj()
        payload = decompressor.decompress(data, source.MAX_BYTES + 1)
        source.check_size(len(payload))
        if not decompressor.eof:
            raise ValueError
        documents = list(_parse_documents(msgpack.unpackb(payload, strict_map_key=False), context))
    except InputError:
        raise
    except (
        zlib.error,
        struct.error,
        msgpack.UnpackException,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ):
        raise InputError("the file is not a spaCy DocBin, or it is truncated or corrupt") from None
    return build_span_sentences(documents, context)


def convert_to_tokens(text: str, sentences: Sequence[Sentence]) -> list[DocToken]:
    """Return the tokens of a `Doc` whose text is exactly `text`, which `sentences` are the tokens of."""
    tokens: list[DocToken] = []
    offset = 0

    def add_gap(gap: str, iob: int, label: str) -> None:
        if tokens and gap.startswith(" "):
            tokens[-1], gap = tokens[-1]._replace(has_space=True), gap[1:]
        if gap:
            tokens.append(DocToken(gap, False, iob, label))

    for sentence in sentences:
        for (start, end), tag in zip(sentence.offsets, sentence.tags, strict=True):
            iob, label = {"B": _BEGIN, "I": _INSIDE, "O": _OUTSIDE}[tag[0]], tag[2:]
            add_gap(text[offset:start], *((_INSIDE, label) if iob == _INSIDE else (_OUTSIDE, "")))
            tokens.append(DocToken(text[start:end], False, iob, label))
            offset = end
    add_gap(text[offset:], _OUTSIDE, "")
    return tokens


def serialize_documents(documents: Iterable[list[DocToken]]) -> bytes:
    """Return a DocBin of `documents`."""
    documents = list(documents)
    tokens = [token for document in documents for token in document]
    strings = sorted({token.text for token in tokens} | {token.label for token in tokens})
    ids = {string: get_string_id(string) for string in strings}
    values = [value for token in tokens for value in (ids[token.text], token.iob, ids[token.label])]
    message = {
        "version": "0.1",
        "attrs": _ATTRIBUTES,
        "tokens": struct.pack(f"<{len(values)}Q", *values),
        "spaces": bytes(token.has_space for token in tokens),
        "lengths": struct.pack(f"<{len(documents)}i", *map(len, documents)),
        "strings": strings,
        "cats": [{}] * len(documents),
        "flags": [{"has_unknown_spaces": False}] * len(documents),
        "span_groups": [b""] * len(documents),
    }
    return zlib.compress(msgpack.packb(message))


def _parse_documents(message: dict[str, Any], context: ReadContext) -> Iterator[AnnotatedText]:
    strings = dict(enumerate(_RESERVED_STRINGS)) | {get_string_id(item): item for item in message["strings"]}
    attributes, values = message["attrs"], memoryview(message["tokens"]).cast("Q")
    if not set(_ATTRIBUTES) <= set(attributes):
        raise source.NoLabelsError("the DocBin stores no entities: it lacks ENT_IOB or ENT_TYPE")
    word_ids, iobs, label_ids = (values[attributes.index(name) :: len(attributes)] for name in _ATTRIBUTES)
    words = list(map(strings.__getitem__, word_ids))
    source.check_size(sum(map(len, words)))
    spaces = message["spaces"]
    boundaries = list(accumulate(memoryview(message["lengths"]).cast("I"), initial=0))
    if not boundaries[-1] == len(words) == len(spaces):
        raise ValueError
    for number, (first, last) in enumerate(pairwise(boundaries), 1):
        document_iobs = iobs[first:last].tolist()
        if _MISSING in document_iobs:
            context.skipped["documents with missing entity annotation"] += 1
            continue
        pieces = [
            word + " " if space else word
            for word, space in zip(words[first:last], spaces[first:last], strict=True)
        ]
        starts = list(accumulate(map(len, pieces), initial=0))
        spans: list[RawSpan] = []
        for index, iob in enumerate(document_iobs):
            if iob == _OUTSIDE or not (label := strings[label_ids[first + index]]):
                continue
            end = starts[index] + len(words[first + index])
            if iob == _INSIDE and spans:
                spans[-1] = spans[-1]._replace(end=end)
            else:
                spans.append(RawSpan(starts[index], end, label))
        yield AnnotatedText("".join(pieces), [spans], number, is_unit_fixed=True)
