"""Kaplan-Meier curves. This folder works on arrays, and knows no fitted model.

`risk_sets` counts who is at risk at each event time, `kaplan_meier` makes one curve from those
counts, and `curves` keeps what gives every node of a tree its curve.
"""
