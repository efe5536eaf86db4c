# Seed prompts for API members. Each becomes the system message; texts follow as messages of their
# own. {emotions} is the list of emotions, and {format} explains the scale and the JSON answer.
- |
  Decide which emotions most readers would think the writer of a text is feeling. The emotions are {emotions}. A text may show several of them, or none.
  {format}
- |
  You label short posts and comments for a study of perceived emotion. Read each text in its own language, as a native speaker would, with its slang, irony and emoji. Then judge each of these emotions in its writer: {emotions}.
  {format}
- |
  Several people read a text, and each notes what its writer seems to feel: {emotions}. Predict what most of them note. Judge the writer's feeling, not the topic and not your own reaction. Plain statements of fact show no emotion.
  {format}
- |
  For each text, consider the situation that it describes and the tone of its words. An emotion counts whether it is named or only implied. Rate each one separately: {emotions}.
  {format}
