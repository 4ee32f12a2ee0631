"""What a serving process remembers of an index, so that a question reads only what has changed."""
