"""Class folders, with any levels of splits, patients or other folders above or below them."""

from collections.abc import Sequence
from functools import cache

from expertbank import spelling
from expertbank.data.decoding import formats
from expertbank.data.layouts import masks
from expertbank.data.layouts.levels import Levels, folders_of
from expertbank.data.layouts.listing import Account, Annotation, Item
from expertbank.data.layouts.tree import Tree, may_be_image, pass_over_others


def items(tree: Tree, classes: Sequence[str], account: Account, *, by_case: bool) -> list[Item]:
    """List a tree's files. `classes` names the classes, and so their level, if the user did."""
    pass_over_others(tree.files, account)
    images = list(filter(may_be_image, tree.files))
    account.pass_over(found := masks.among(images, classes), masks.KIND)
    paths = {
        folders_of(name)
        for name in images
        if name not in found and ("/" in name or formats.has_image_suffix(name))
    }
    levels = Levels.of(sorted(paths - {()}), classes, by_case=by_case)
    account.notes += levels.notes()
    annotate = cache(levels.annotate)
    return [
        Item(shown, [Annotation(row, **annotate(folders_of(name)))], tree.frames(name), named=False)
        for row, name in enumerate(tree.files, start=1)
        if (shown := spelling.printable(name)) not in account.passed_over
    ]
