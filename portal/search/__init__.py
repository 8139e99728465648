"""Text search, on SQLite's FTS5 and on PostgreSQL's inverted index.

A document is a query, or a run's output. The index only narrows a search: each candidate's text is
then read, and that decides. So the index may name too many documents, but never too few, and both
databases give the same results. A document that has changed is a candidate for every search until
a scheduler has indexed it again.
"""
