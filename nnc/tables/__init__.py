"""Learns plain data about a table's columns, and turns any table into numbers for the engines.

`sources` opens a table, `detect` finds what its columns hold, `spread` measures them, and
`encoding` reads them, with `cells` and `text` for single values. `targets` does all that for y.
`dataset` joins the two for a fit, and `columns` holds what was learned.
"""
