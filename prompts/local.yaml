# Seed prompts for local members, which are asked about one emotion at a time. {text} is the text,
# {emotion} the emotion's name, and {format} lists the words to answer with.
- |
  Text: {text}
  Does the writer of this text feel {emotion}? {format}
- |
  {text}
  Is {emotion} one of the emotions in this text? {format}
- |
  Someone said: "{text}"
  Would most people think that the speaker feels {emotion}? {format}
- |
  Situation: {text}
  Could this situation cause {emotion}? {format}
