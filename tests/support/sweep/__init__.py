"""Holds the bindings' checks against the real math libraries. docs/architecture.md says what it shows.

programs    right uses of each library, which make their arrays through a recorder
recording   runs a program once with bare addresses, and keeps its calls
memory      lays the arrays out among known values, and makes the calls again
trials      the experiments on one recording
coverage    what the plan says must be visited, and the reasons for the rest
"""
