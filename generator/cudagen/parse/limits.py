"""What the parser refuses. Real headers use about a fiftieth of the size and a fifth of the depth."""

MAX_BYTES = 64 << 20  # of one header, and of all of them once preprocessed
MAX_SECONDS = 60  # for one run of the preprocessor
MAX_BRACKETS = 200  # open at once
MAX_TYPE_DEPTH = 40  # pointers, arrays, functions and records within one another
MAX_FIELDS = 20_000  # of one record, with those of each record within it, since a TOML can name any of them
