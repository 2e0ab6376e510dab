"""The graph printed as SQL.

`cells` turns each cell of the graph into a term, `layers` names the terms that are shared or deep, and `statement` sets
those layers around the user's table. SQLGlot quotes the user's text. The rest is written directly, since a syntax tree
of a megabyte of SQL is slow to build and to print.

With thresholds of 17 digits, a leaf takes about 50 bytes in a sum of trees and 66 in a lone tree. A curve's knot takes
about 110, a cell of a pair 35, and any other number in a table up to 24.
"""
