"""Ties each figure in an attempt's deliverables to where it came from. It is all rules, and calls no model itself.

tracer          reads the inputs from an attempt's record; document_tracer does so where there is no attempt
trace           the whole tracing, with its chain of inputs and its revisions
mentions        the figures in a text, table or workbook; labels has the words beside each
fact            a figure with its label, period, scale, sign and currency; fact_reader reads those of a document
actions         the attempt's tool calls; edits, shell, invocations and starts say what each typed and ran
dataroom        a data room, read and indexed once; openings says which of its files an attempt opened
seen_figures    which figures the attempt saw, and which its code worked out, as dataflow follows it
index, catalog  known figures, found by their values and by their names
matching        whether a figure is a source's; likeness compares their labels, and comparison the rest
literals        the same for a number in code, and results for a figure that repeats the attempt's own
rulings         what a judge says of the labels that are left in doubt
implied         mental arithmetic on the figures beside one; derived is that on the source's rows
sourcing        a figure's status by the sources; reasons has the sentences that say why
figure_origins  the origin of any figure, through code_origins and formulas, as a graph of origins
"""

VERSION = 6
"""Raised when a change here could change a tracing, along with `tieout.graders.versions.CHECK_VERSION`."""
