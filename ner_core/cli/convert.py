"""`ner convert`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ner_core.cli.options import OutputFormat, add_reader_options
from ner_core.data.reader_options import ReaderOptions
from ner_core.errors import InputError
from ner_core.paths import expand_user


@add_reader_options
def convert(
    file: Annotated[Path, Argument(metavar="FILE", help="A labelled file, or a directory of them.")],
    to: OutputFormat,
    out: Annotated[Path | None, Option(metavar="FILE", help="A new file. [default: stdout]")] = None,
    *,
    reader: ReaderOptions,
) -> None:
    """Write labelled data in another format."""
    from ner_core.data.formats import read_source
    from ner_core.data.formats.writing import Writer, write

    writer = Writer(to)
    if out and expand_user(out).exists():
        raise InputError("the output file already exists; pass a new path to `--out`", out)
    sentences = read_source(file, reader)
    if out is None:
        sys.stdout.buffer.writelines(writer.serialize(sentences))
        sys.stdout.buffer.flush()
        return
    write(sentences, out, to=to)
    entity_count = sum(len(sentence.spans) for sentence in sentences)
    print(f"Wrote {len(sentences):,} sentences with {entity_count:,} entities to {out}.", file=sys.stderr)
