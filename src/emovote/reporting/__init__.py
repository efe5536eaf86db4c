"""What a run hands back: score tables, plot data and the submission."""
