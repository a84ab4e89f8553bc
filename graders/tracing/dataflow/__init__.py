"""Follows each number that an agent's code puts out to its own inputs. The code is read, and never run.

terms        a number in a program, with the terms that it comes from
constants    which typed numbers are inputs
values       the lists, dicts, texts and files that hold terms
expressions  Python's expressions, evaluated as far as their values are known; interpreter adds the rest of Python
operators    what its operators do with values
effects      what a program prints, and the files and cells that it writes
library      what its built-in functions, and those of other people's packages, do with terms
arithmetic   bc, awk, expr and $(( )), rewritten as Python
programs     what each of an attempt's actions printed and wrote
outputs      which term each figure in a real output is
"""
