"""What training tells the user on standard error: messages through `logger`, and a progress bar."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ner_core.training.state import Callback, TrainingState

logger = logging.getLogger("ner_core.progress")


@contextmanager
def show_progress(*, enabled: bool = True) -> Iterator[None]:
    """Print the messages of `logger` and any `ProgressBar` in this context, if `enabled`."""
    handler, level, propagate = logging.StreamHandler(), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if enabled else logging.WARNING)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


class ProgressBar(Callback):
    """A bar over epochs, with the dev F1 if `show_dev_score`."""

    def __init__(self, *, show_dev_score: bool = True) -> None:
        self.show_dev_score = show_dev_score

    def on_train_begin(self, state: TrainingState) -> None:
        is_hidden = not logger.isEnabledFor(logging.INFO)
        self.bar = tqdm(
            total=state.epoch_count,
            initial=len(state.history),
            unit="epoch",
            mininterval=1,
            disable=is_hidden,
        )

    def on_epoch_end(self, state: TrainingState) -> None:
        if self.show_dev_score:
            self.bar.set_postfix_str(f"dev F1 {100 * state.history[-1].dev:.1f}", refresh=False)
        self.bar.update()

    def on_train_end(self, state: TrainingState) -> None:
        self.bar.close()
