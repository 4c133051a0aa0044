"""Runs and their records: describing, training, scheduling and verifying them."""
