"""`emovote compare`: revisions -> runs -> answers -> differences -> comparison -> formats."""
