"""Formats that have a block of lines for each sentence."""

from collections.abc import Callable, Iterator

from ner_core.data.formats.context import ReadContext
from ner_core.errors import InputError

type Block = list[tuple[int, str]]  # each line with its number


def split_blocks(text: str, separators: tuple[str, ...] = ()) -> Iterator[Block]:
    """Yield the blocks of `text`. A blank line ends one, as does a line that starts with `separators`."""
    block: Block = []
    for number, line in enumerate(text.split("\n"), 1):
        if line and not line.isspace() and not line.startswith(separators):
            block.append((number, line))
        elif block:
            yield block
            block = []
    if block:
        yield block


def parse_blocks[T](
    blocks: Iterator[Block], parse: Callable[[Block], T | None], context: ReadContext
) -> Iterator[T]:
    """Yield `parse` of each of `blocks`, except where it is `None`. `context` handles its errors."""
    for block in blocks:
        try:
            result = parse(block)
        except InputError as error:
            context.reject_record(error, block[0][0])
            continue
        if result is not None:
            yield result
