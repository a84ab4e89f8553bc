"""Ties each figure in an attempt's deliverables to where it came from. It is all rules, and calls no model.

mentions   the figures in a text, table or workbook, each with its precision and the words that label it
labels     those words
actions    the attempt's tool calls, each with the code that it ran; edits finds what each typed into files
shell      a line's commands; invocations says what each starts, and starts whether it did
dataroom   a data room, read and indexed once; openings says which of its files an attempt opened
sightings  which figures the attempt saw, and which its code worked out
index      whether a figure is one of many known ones, by more than chance
implied    mental arithmetic
formulas   what a workbook's cells are calculated from
knowledge  the origin of any figure, from all of these
tracer     the whole tracing; inquiry reads its inputs from the record
"""

VERSION = 4
"""Raised when a change here could change a tracing, along with `tieout.graders.grade.CHECK_VERSION`."""
