"""Sessions as people read them: a transcript in HTML or Markdown, for a page or a file."""
