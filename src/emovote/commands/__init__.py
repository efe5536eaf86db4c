"""One file for each subcommand, with `run(options)` and perhaps `add_options(parser)`.

Each imports its libraries inside `run`, so that --help is instant.
"""
