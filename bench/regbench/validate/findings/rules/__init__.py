"""One module for each cause.

`hypotheses(case)` yields rivals to be weighed. `finding(case)` reports what needs no weighing.
"""
