# One entry a task. These three are examples, on synthetic images.
# The manual's page on DVC lists an entry's other keys.
tasks:
  lines: {source: data/synthetic/lines, domain: textures}
  cells: {source: data/synthetic/cells, domain: textures}
  flows: {source: data/synthetic/flows, domain: textures}

# Move an entry here to keep its expert without its images.
frozen: {}

# Held-out videos, by task, on which Adaptify is tuned and scored. For example:
#   lines: {source: data/synthetic/videos}
videos: {}

# A labelled source on which the whole bank is scored.
held_out: data/synthetic/held-out

# As in a settings file, and as in a policy file.
settings:
  seed: 0
policy:
  min_skill: 0.3
