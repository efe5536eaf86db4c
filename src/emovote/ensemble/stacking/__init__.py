"""PAI's first round: what all stackers share."""
