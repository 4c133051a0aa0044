"""Writing predictions and labelled sentences as JSON Lines, CoNLL, Label Studio tasks or a DocBin."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ner_core.data.formats import columns, jsonl, label_studio
from ner_core.data.formats.source import open_for_writing
from ner_core.data.formats.spans import split_text
from ner_core.data.normalization import remove_invisible
from ner_core.data.prediction import Prediction
from ner_core.data.reader_options import OUTPUT_FORMATS
from ner_core.data.tag_scheme import Span
from ner_core.data.tokens import Splitter
from ner_core.data.types import Sentence
from ner_core.errors import InputError
from ner_core.files import atomic_write
from ner_core.paths import StrPath, expand_user


class _Document(NamedTuple):
    """A text with its entities, and its `sentences` if it is tokenized already."""

    prediction: Prediction
    sentences: Sequence[Sentence] = ()


@dataclass(frozen=True)
class Writer:
    """Writes the format `to`. For a format with tokens, `splitter` splits the text of a prediction.

    `encode` handles one text, and may run in another process. `join` turns its results into a file's bytes.
    """

    to: str = "jsonl"
    splitter: Splitter = field(default_factory=Splitter)

    def __post_init__(self) -> None:
        if self.to not in OUTPUT_FORMATS:
            raise InputError(f"`to` must be one of {', '.join(OUTPUT_FORMATS)}, got {self.to!r}")

    def encode(self, prediction: Prediction, sentences: Sequence[Sentence] = ()) -> Any:
        """Return the output for `prediction`. `sentences` are its tokens and spans, if those are known."""
        if self.to == "jsonl":
            is_tokenized = len(sentences) == 1 and sentences[0].raw is None
            return jsonl.format_record(prediction, sentences[0] if is_tokenized else None)
        if self.to == "label-studio":
            return label_studio.format_task(prediction) if prediction.text.strip() else None
        if not sentences:
            spans = sorted(Span(entity.start, entity.end, entity.label) for entity in prediction.entities)
            sentences = split_text(prediction.text, spans, self.splitter)
        if self.to == "conll":
            return "".join(map(columns.format_sentence, sentences))
        from ner_core.data.formats import docbin

        return docbin.convert_to_tokens(prediction.text, sentences)

    def join(self, batches: Iterable[Iterable[Any]]) -> Iterator[bytes]:
        """Yield the file's bytes for `batches` of the results of `encode`, each as early as possible."""
        try:
            if self.to == "spacy":
                from ner_core.data.formats import docbin

                yield docbin.serialize_documents(tokens for batch in batches for tokens in batch if tokens)
            elif self.to == "label-studio":
                yield from _join_json_array(batches)
            else:
                yield from ("".join(batch).encode() for batch in batches)
        except UnicodeEncodeError:
            raise InputError(f"a text has an unpaired surrogate, which {self.to} cannot store") from None

    def serialize(self, items: Iterable[Prediction | Sentence]) -> Iterator[bytes]:
        """Yield the file's bytes for `items`. Consecutive sentences of one text are written as that text."""
        return self.join([self.encode(*document)] for document in _group_documents(items))


def write(items: Iterable[Prediction | Sentence], path: StrPath, *, to: str = "jsonl") -> None:
    """Write `items`, the results of `read` or of `Tagger.tag`, to the file `path`, replacing it atomically.

    `to` is `jsonl`, `conll`, `label-studio` or `spacy`. A suffix such as `.gz` compresses the file.
    """
    writer = Writer(to)
    with atomic_write(expand_user(path)) as temporary_path, open_for_writing(temporary_path) as file:
        file.writelines(writer.serialize([items] if isinstance(items, Prediction | Sentence) else items))


def _join_json_array(batches: Iterable[Iterable[str | None]]) -> Iterator[bytes]:
    prefix = "[\n"
    for batch in batches:
        if items := list(filter(None, batch)):
            yield (prefix + ",\n".join(items)).encode()
            prefix = ",\n"
    yield b"[]\n" if prefix.startswith("[") else b"\n]\n"


def _group_documents(items: Iterable[Prediction | Sentence]) -> Iterator[_Document]:
    group: list[Sentence] = []
    for item in items:
        if group and not (isinstance(item, Sentence) and _is_continuation(group[-1], item)):
            yield _merge_sentences(group)
            group = []
        if isinstance(item, Prediction):
            yield _Document(item)
        elif not isinstance(item, Sentence):
            raise InputError(f"expected results of `read` or `tag`, got {type(item).__name__}")
        elif item.tokens:
            group.append(item)
    if group:
        yield _merge_sentences(group)


def _is_blank(text: str) -> bool:
    return not remove_invisible(text).strip()


def _is_continuation(previous: Sentence, sentence: Sentence) -> bool:
    if sentence.raw is None or sentence.raw != previous.raw or not sentence.tokens:
        return False
    end, start = previous.offsets[-1][1], sentence.offsets[0][0]
    return end <= start and _is_blank(sentence.raw[end:start])


def _merge_sentences(sentences: list[Sentence]) -> _Document:
    """If `sentences` are only a part of their text, the rest is cut off, since its entities are missing."""
    text = sentences[0].text
    if sentences[0].raw is not None:
        first, last = sentences[0].offsets[0][0], sentences[-1].offsets[-1][1]
        if not (_is_blank(text[:first]) and _is_blank(text[last:])):
            text = text[first:last]
            sentences = [
                replace(
                    item, raw=text, places=tuple((start - first, end - first) for start, end in item.offsets)
                )
                for item in sentences
            ]
    entities = [entity for sentence in sentences for entity in sentence.entities]
    return _Document(Prediction(text, entities), sentences)
