"""What a network reads: word vectors, characters, a dictionary and contextual features."""
