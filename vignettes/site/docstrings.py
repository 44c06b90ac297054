"""An extension of griffe, the reader of docstrings, that prepares ours for the reference."""

import inspect
import re
from itertools import groupby

import griffe

import rpartpy
import rpartpy.sklearn

LISTS = (griffe.DocstringSectionParameters, griffe.DocstringSectionAttributes)


class PublicDocstrings(griffe.Extension):
    """Give each public name the text that `help` shows, in a form that reads well as a page."""

    def on_package(self, *, pkg, **_):
        for module, names in ((rpartpy, pkg), (rpartpy.sklearn, pkg["sklearn"])):
            for name in module.__all__:
                # The source does not show the docstrings of built-in methods or of estimators.
                set_docstring(names[name], inspect.getdoc(getattr(module, name)))
        for member in documented_members(pkg):
            set_docstring(member, member.docstring.value)


def documented_members(package):
    """The functions within the public classes and modules."""
    for name in rpartpy.__all__:
        for member in package[name].all_members.values():
            is_ours = not member.is_alias or member.target_path.startswith("rpartpy.")
            if is_ours and member.is_function and member.docstring:
                yield member


def set_docstring(member, text):
    if member.is_alias:
        member = member.final_target
    # Without a parent, a parameter's type is only what the docstring says, never a private alias.
    docstring = griffe.Docstring(re.sub(r"(As for|As in|See) `([\w.]+)`", link, text))
    docstring.parsed = [tidy(section) for section in docstring.parse("numpy", warnings=False)]
    member.docstring = docstring


def link(mention):
    """Make "As for `rpart`" a link to that entry."""
    words, name = mention.groups()
    name = name.removeprefix("rpartpy.")
    if name not in rpartpy.__all__:
        return mention[0]
    return f"{words} [`{name}`][rpartpy.{name}]"


def tidy(section):
    if isinstance(section, LISTS):
        section.value = list(tidy_entries(section.value))
    elif isinstance(section, griffe.DocstringSectionReturns):
        # As a list, a type with no description would end in a dash.
        (entry,) = section.value
        return griffe.DocstringSectionText(f"**Returns:** {entry.annotation}. {entry.description}")
    return section


def tidy_entries(entries):
    """Make one entry of the names that share a description, as the docstring has them."""
    for _, group in groupby(entries, lambda entry: (entry.description, entry.annotation)):
        first, *others = group
        first.name = ", ".join(entry.name for entry in (first, *others))
        # griffe takes the first of several choices for the default. The signature has the true one.
        first.value = None
        if first.annotation:
            first.annotation = first.annotation.replace("`", "")
        if first.annotation and not first.description:  # The entry would end in a dash.
            first.description = first.annotation
            first.annotation = None
        yield first
