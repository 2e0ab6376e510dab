"""How a target scatters about its prediction, which decides how a miss is judged."""
