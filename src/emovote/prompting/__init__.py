"""PAI's training-free half: ask a language model, and search for the prompts to ask it with."""
