"""`emovote upgrade`. Start at steps.py.

It merges three sides: `base` is what the workspace was given, `yours` is what it has now, and
`new` is what the installed emovote would give it.
"""
