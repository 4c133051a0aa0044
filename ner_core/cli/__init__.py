"""The `ner` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys
from typing import Annotated

import typer

from ner_core.cli import convert, evaluate, extract, info, resources, study, tag, train
from ner_core.errors import InputError
from ner_core.processes import retain_freed_memory

app = typer.Typer(
    help="Two NER papers replicated, and a fast tagger for your own data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command(context_settings={"ignore_unknown_options": True})(study.study)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(tag.tag)
app.command()(extract.extract)
app.command()(info.info)
app.command()(convert.convert)
app.command()(resources.fetch)
app.command()(resources.vectors)


def _print_version(requested: bool) -> None:
    if requested:
        from ner_core.origin import get_release

        print(f"ner-core {get_release()}")
        raise typer.Exit


@app.callback()
def _add_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line."""
    retain_freed_memory()
    gc.set_threshold(200_000)  # importing torch makes many objects and no garbage
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        if "triton" not in sys.modules:  # training loads it, and it reports frozen objects as leaks
            gc.freeze()  # skips the collection at exit
