"""How every member reads: long texts in parts, and plain facts as no emotion."""
