"""The graph printed as SQL.

`cells` turns each cell of the graph into a term, `layers` names the terms that are shared or deep, and `statement` sets
those layers around the user's table. SQLGlot quotes the user's text. The rest is written directly, since a syntax tree
of a megabyte of SQL is slow to build and to print.

`model/size.py` says how many bytes each part of a model takes, and must follow any change in how one is written.
"""
