"""The `Regressor` protocol, the recipe, and one module per framework. Frameworks load lazily."""
