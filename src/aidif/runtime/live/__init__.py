"""A controller on a machine, in real time: what `aidif run` is made of."""
