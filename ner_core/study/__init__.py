"""The experiment harness that the notebooks use: tasks, runs and records, reporting, and `ner study`."""
