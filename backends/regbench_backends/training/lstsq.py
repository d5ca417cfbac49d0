"""A framework's own least-squares solver, with its defaults, on rows that stay on the device."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from regbench_backends.framework import Framework
from regbench_backends.protocol import Fit, Problem
from regbench_backends.recipe import Recipe
from regbench_backends.training.staging import aligned_empty


class DeviceLstsq(ABC):
    framework: Framework
    breakdown: tuple[type[Exception], ...] = ()  # what it raises on a singular matrix
    xla = False

    def __init__(self, problem: Problem, recipe: Recipe) -> None:
        self.problem, (rows, self.features) = problem, problem.X.shape
        design = aligned_empty((rows, self.features + recipe.fit_intercept), problem.dtype)
        design[:, : self.features], design[:, self.features :] = problem.X, 1
        self.design, self.y = (
            self.framework.upload(array, problem.placement.device) for array in (design, problem.y)
        )

    @abstractmethod
    def solve(self, design: Any, y: Any) -> Any:
        """The least-squares solution, as a tensor of columns × targets."""

    def train(self, *, trace: bool = False) -> Fit:
        problem, framework = self.problem, self.framework
        try:
            with framework.placed(problem.placement):
                solution = self.solve(self.design, self.y)
                device, solved = framework.device_of(solution), framework.download(solution)
        except self.breakdown:  # the same solver may return NaN on another device
            device = framework.device_of(self.design)
            solved = np.full((self.design.shape[1], problem.y.shape[1]), np.nan, problem.dtype)
        bias = solved[-1] if len(solved) > self.features else problem.bias
        return Fit(solved[: self.features], bias, device=str(device), xla=self.xla)
