# Builds the bank that params.yaml describes, into outputs/. No stage touches a registry.
# Each stage's command names a release of expertbank, so that another release builds it again.
# This is what 'expertbank init' writes, and also depends on the code in src/.
vars:
  - run: PATH="$PATH:.venv/bin" expertbank stage --release 0.2.0
  - videos: {}

stages:
  synthesize:
    cmd: ${run} synthesize
    deps:
      - src/expertbank/data/synthetic.py
    outs: [data/synthetic]

  # This gives each entry a file of its own, as DVC cannot watch a key with a dot in its name.
  entries:
    cmd: ${run} entries
    params:
      - params.yaml:
    outs: [outputs/entries]

  expert:
    foreach: ${tasks}
    do:
      cmd: ${run} expert "${key}"
      deps:
        - ${item.source}
        - outputs/entries/tasks/${key}.json
        - src/expertbank/bank
        - src/expertbank/data
        - src/expertbank/settings.py
        - src/expertbank/spelling.py
        - src/expertbank/steps
      params:
        - settings
        - policy.min_skill
      outs:
        - outputs/experts/${key}
      metrics:
        - outputs/metrics/experts/${key}.json

  # DVC keeps what these made, and never looks for their images.
  frozen:
    foreach: ${frozen}
    do:
      cmd: ${run} expert "${key}"
      frozen: true
      outs:
        - outputs/experts/${key}
      metrics:
        - outputs/metrics/experts/${key}.json

  # Its outputs persist, so that a frozen task keeps what its images taught.
  adaptify:
    foreach: ${videos}
    do:
      cmd: ${run} adaptify "${key}"
      deps:
        - ${item.source}
        - outputs/entries/videos/${key}.json
        - outputs/experts/${key}
        - src/expertbank/steps
        - src/expertbank/video
      params:
        - settings
      outs:
        - outputs/experts/.video/${key}: {persist: true}
        - outputs/videos/${key}: {persist: true}
      metrics:
        - outputs/metrics/videos/${key}.json: {persist: true}

  bank:
    cmd: ${run} bank
    deps:
      - outputs/experts
      - src/expertbank/bank
      - src/expertbank/steps
    params:
      - params.yaml:
    outs: [outputs/bank]

  evaluate:
    cmd: ${run} evaluate
    deps:
      - outputs/bank
      - ${held_out}
    metrics: [outputs/metrics/bank.json]
    outs: [outputs/plots]

plots:
  - Accuracy by continuum size:
      x: images
      y: {outputs/plots/accuracy.json: [blend, density, noise-region]}
      y_label: accuracy
  - outputs/plots/confusion.json:
      template: confusion
      title: Single images
      x: predicted
      y: actual
