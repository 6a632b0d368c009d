# The Great Expectations suite that every task must pass before it trains.
# Change a copy, and pass it with --suite. docs/data.md lists the columns.
#
# severity      critical refuses the task; warning only reports
# meta.detail   says what is wrong with one row, from its columns and the expectation's kwargs
# meta.about    "class" lists each class once, in place of its files
name: expertbank
expectations:
  - description: Files or rows that cannot be read
    type: expect_column_values_to_be_null
    kwargs: {column: fault}
    severity: critical
    meta: {detail: "{fault}"}

  - description: Images without a label
    type: expect_column_values_to_be_in_set
    kwargs: {column: labelled, value_set: [true]}
    severity: critical
    meta: {detail: "is in no class folder below the source, or has no label in its row"}

  - description: Labels that differ only in leading zeros
    type: expect_column_values_to_be_null
    kwargs: {column: other_spelling}
    severity: critical
    meta: {about: class, detail: "{label!r} and {other_spelling}: write one class in one way"}

  - description: Patients whose ids differ only in leading zeros
    type: expect_column_values_to_be_null
    kwargs: {column: other_id}
    severity: critical
    meta: {detail: "has the patient {patient!r}, who may or may not be {other_id}"}

  - description: Many images that look like masks
    type: expect_column_values_to_be_in_set
    kwargs: {column: mask_like, value_set: [false], mostly: 0.8}
    severity: critical
    meta: {detail: "has only a few levels. Put masks into a folder named masks"}

  - description: Too many training images that are nearly the same as test images
    type: expect_column_values_to_be_in_set
    kwargs: {column: copies_test, value_set: [false], mostly: 0.75}
    severity: critical
    meta: {detail: "is in {given_split}. Split by patient or video, or give no splits"}

  - description: A single class, from which a model may learn the site and not the finding
    type: expect_column_unique_value_count_to_be_between
    kwargs: {column: label, min_value: 2}
    severity: warning
    meta: {detail: "the task has {observed_value}"}

  - description: Classes with too few images to learn from
    type: expect_column_values_to_be_between
    kwargs: {column: class_learned, min_value: 12}
    severity: critical
    meta:
      about: class
      detail: "{label!r} has {class_learned:.0f} outside the test split, and needs {min_value:.0f}"

  - description: Classes of a single patient or video, which cannot be cross-validated
    type: expect_column_values_to_be_between
    kwargs: {column: class_learned_groups, min_value: 2}
    severity: critical
    meta:
      about: class
      detail: >-
        {label!r} has {class_learned_groups:.0f} outside the test split, and needs {min_value:.0f}

  - description: Patients or videos in two of the given splits
    type: expect_column_values_to_be_between
    kwargs: {column: group_splits, max_value: 1}
    severity: critical
    meta: {detail: "is in {given_split}, and the same {group_name} is in another split"}

  - description: Too many images that are there under two labels or in two splits
    type: expect_column_values_to_be_in_set
    kwargs: {column: conflicting, value_set: [false], mostly: 0.95}
    severity: critical
    meta: {detail: "has the same pixels as {twin}"}

  - description: Images that are there under two labels or in two splits
    type: expect_column_values_to_be_in_set
    kwargs: {column: conflicting, value_set: [false]}
    severity: warning
    meta: {detail: "has the same pixels as {twin}"}

  - description: Small classes, whose accuracy and confidence will be rough
    type: expect_column_values_to_be_between
    kwargs: {column: class_train, min_value: 100}
    severity: warning
    meta: {about: class, detail: "{label!r} has {class_train:.0f} training images"}

  - description: Classes far smaller than the largest
    type: expect_column_values_to_be_between
    kwargs: {column: imbalance, max_value: 10}
    severity: warning
    meta: {about: class, detail: "the largest is {imbalance:.0f} times the size of {label!r}"}

  - description: Images that look like masks
    type: expect_column_values_to_be_in_set
    kwargs: {column: mask_like, value_set: [false]}
    severity: warning
    meta: {detail: "has only a few levels"}

  - description: Classes whose images are mostly near-duplicates, so that figures may run high
    type: expect_column_values_to_be_in_set
    kwargs: {column: looks_alike, value_set: [false]}
    severity: warning
    meta: {about: class, detail: "{label!r} could not be split if they stayed together"}

  - description: Images of more than 8 bits whose values have another range than the task's
    type: expect_column_values_to_be_between
    kwargs: {column: range_ratio, min_value: 0.1, max_value: 2}
    severity: warning
    meta: {detail: "fits between {black:g} and {white:g}. Is it from another scanner?"}

  - description: Images of one constant colour
    type: expect_column_values_to_be_between
    kwargs: {column: contrast, min_value: 0, strict_min: true}
    severity: warning
    meta: {detail: "shows nothing"}

  - description: Classes whose test images differ from their training images
    type: expect_column_values_to_be_between
    kwargs: {column: test_shift, max_value: 0.5}
    severity: warning
    meta:
      about: class
      detail: "{label!r} shifts by {test_shift:.1f} deviations in brightness, colour or contrast"
