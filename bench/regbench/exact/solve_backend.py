"""The exact solver as the backend `solve`, so that a run shows its digits and speed too."""

from regbench.exact.rows import ArrayRows
from regbench.exact.solver import solve_rows
from regbench_backends.protocol import Fit, Problem, Support
from regbench_backends.recipe import Recipe
from regbench_backends.registry import Listing

SOLVE = Listing(
    f"{__name__}:SolveTrainer",
    Support(follows_recipe=False, dtypes=("float64",), reads_objective=True),
    "regbench's own exact solver",
    package="regbench",
    is_reference=True,
)


class SolveTrainer:
    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.problem, self.objective = problem, recipe.objective

    def train(self, *, trace: bool = False) -> Fit:
        exact = solve_rows(ArrayRows.unscanned(self.problem.X, self.problem.y), self.objective)
        return Fit(exact.coef.T, exact.intercept)
