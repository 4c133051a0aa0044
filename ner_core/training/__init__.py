"""The trainer, its batches and checkpoints, transfer and multi-task training."""
