"""From the members' scores to labels: the stackers, then the vote."""
