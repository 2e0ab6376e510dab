"""Gradient boosting of trees grown from histograms.

`booster` runs a fit from Python, and calls the one kernel in `rounds`. In each round `losses` gives the gradients,
`leafwise` grows a tree from `histogram` and `splitting`, and `losses` and `monotone` set its leaves' values.
For a family with a link, `newton` first turns the deviance into a weighted squared error.
`inputs` and `workspace` hold the records that they all pass around.
"""
