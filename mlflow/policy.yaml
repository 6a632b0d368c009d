# The gate's policy, with every default. Pass an edited copy with --policy, and the bank keeps it
# for later runs. Shares are from 0 to 1.

# Chance-corrected accuracy (Cohen's kappa) of the new expert in cross-validation, for even classes.
min_skill: 0.3
warn_skill: 0.65

# How far a new class's mean must lie from each old class of its domain, as a squared distance in
# within-class deviations. The same tissue under a new name gives about 0. A class that falls short
# is refused if its whole interval lies under twice this value, and otherwise waits for a person.
min_separation: 3

# How much better the champion may fit two recurring classes with their names swapped.
max_swap_gain: 0.2

# How much accuracy a replacement may lose against the old expert, beyond two standard errors.
# It may never drop a class.
max_replacement_loss: 0.03

# A labelled source of old tasks' images, if you may keep one, and how much accuracy on single
# images each old task may lose on it. A relative path starts at this file's folder. The same share
# says when an estimated loss gets a warning, and how much worse than earlier ones a batch's images
# may be recognised before its version waits for a person.
regression_set: null
max_regression_loss: 0.1

# How much a task that brings no new class may cost beyond two standard errors, on the regression
# set or on its own held-out images.
max_batch_loss: 0

# With true, a version that passes waits as the challenger for 'expertbank promote'. Null keeps
# what the bank has, which at first is false.
manual_approval: null
