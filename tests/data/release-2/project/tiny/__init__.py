from ._tiny import answer
