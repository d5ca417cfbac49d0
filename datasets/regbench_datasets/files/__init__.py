"""Users' files. Each format gives a `Table` of cells, and `scan` turns any table into numbers."""
