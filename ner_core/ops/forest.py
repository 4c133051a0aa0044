"""The order in which one direction of the CPU's LSTM visits its inputs.

Each node is one LSTM step, whose previous state is that of its parent. A batch of sentences is a forest of
chains. A batch of words is a trie, so that words with a common prefix (or suffix) share those steps.
"""

from typing import NamedTuple

import numpy as np

from ner_core.ops.ragged import Ragged, expand_ranges


class Forest(NamedTuple):
    """Nodes are numbered by depth. A node with children also has a slot, and slots are numbered likewise."""

    node_offsets: np.ndarray  # [depths + 1]: the first node at each depth
    slot_offsets: np.ndarray  # [depths + 1]: the first slot at each depth
    parents: np.ndarray  # [nodes], -1 at depth 0. Siblings are adjacent.
    slots: np.ndarray  # [nodes], -1 for a leaf
    input_rows: np.ndarray  # [nodes]: the row of the input that it reads
    output_rows: np.ndarray  # [nodes]: the row of the output that it writes


def build_chains(sequences: Ragged, input_rows: np.ndarray | None, *, reverse: bool) -> Forest:
    """Return a chain for each of `sequences`. Row i reads the input row `input_rows[i]`, or else row i."""
    counts = np.array(sequences.batch_sizes)
    depths, ranks = np.arange(len(counts)).repeat(counts), expand_ranges(np.zeros_like(counts), counts)
    rows = _get_first_rows(sequences, reverse)[ranks] + (-depths if reverse else depths)
    parents = np.where(depths > 0, np.arange(len(rows)) - counts[depths - 1], -1)
    return _build_forest(counts, parents, rows if input_rows is None else input_rows[rows], rows)


def build_trie(sequences: Ragged, ids: np.ndarray, *, reverse: bool) -> tuple[Forest, np.ndarray]:
    """Return the trie of `sequences` of `ids`, and each sequence's last node (0 if it is empty).

    A node reads the input row of its id, and writes the output row of its own number.
    """
    first_rows, id_count = _get_first_rows(sequences, reverse), ids.max() + 1
    nodes, node_count, keys_by_depth = np.full(len(sequences), -1), 0, []
    for depth, count in enumerate(sequences.batch_sizes):
        next_ids = ids[first_rows[:count] + (-depth if reverse else depth)]
        keys, inverse = np.unique(nodes[:count] * id_count + next_ids, return_inverse=True)
        nodes[:count] = node_count + inverse
        node_count += len(keys)
        keys_by_depth.append(keys)
    parents, input_rows = np.divmod(np.concatenate(keys_by_depth), id_count)
    forest = _build_forest(
        np.array(list(map(len, keys_by_depth))), parents, input_rows, np.arange(node_count)
    )
    return forest, nodes[np.argsort(sequences.longest_first)].clip(0)


def _get_first_rows(sequences: Ragged, reverse: bool) -> np.ndarray:
    return (sequences.last_indices if reverse else sequences.starts)[sequences.longest_first]


def _build_forest(
    counts: np.ndarray, parents: np.ndarray, input_rows: np.ndarray, output_rows: np.ndarray
) -> Forest:
    has_children = np.zeros(len(parents), bool)
    has_children[parents[counts[0] :]] = True
    node_offsets, slots_before = np.append(0, counts.cumsum()), np.append(0, has_children.cumsum())
    slots = np.where(has_children, slots_before[:-1], -1)
    return Forest(node_offsets, slots_before[node_offsets], parents, slots, input_rows, output_rows)
