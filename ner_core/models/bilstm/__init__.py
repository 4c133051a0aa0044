"""The BiLSTM family, which covers every system of both papers."""
