"""The kernels of JSON. A document is held as its text, and all work is on whole columns of texts.

syntax       the grammar as patterns, and the check of a column against it
punctuation  where the strings, brackets, commas and colons are
spelling     the canonical text of values, strings and numbers
children     one level of a column of documents as a table, and back
shapes       which keys and kinds of value many documents have
layouts      a shape and its spacing, as a pattern that checks those documents in one pass
matchers     such a pattern as machine code, by way of pattern_trees and code_generator
search       the members of documents that fit a layout
documents    the check of a column by its layout, and its objects as a column for each key
lookup       the values at paths
conversions  between JSON and the other types
inspection   types, keys, containment, structure and the rows of json_tree
editing      functions that give a changed document
"""

from sqlmr.runtime.kernels.json import conversions, editing, inspection, lookup

__all__ = ["conversions", "editing", "inspection", "lookup"]
