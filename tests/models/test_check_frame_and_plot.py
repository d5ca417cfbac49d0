"""A check's result as a DataFrame and as a picture."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import regbench

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(500, 2)), columns=["$a$", "b"])
y = X @ [2, -1] + 3 + RANDOM.normal(size=500)
OLS = sm.OLS(y, X.assign(one=1)).fit()
OFF = OLS.params.to_numpy() + np.array([3, -0.5, 0]) * OLS.bse.to_numpy()


def test_the_frame_has_each_coefficient_beside_the_exact_one_and_its_standard_error():
    frame = regbench.check((OFF[:2], OFF[2]), X, y).to_frame()
    assert list(frame.feature) == ["$a$", "b", "(intercept)"]
    assert frame.model.to_numpy() == pytest.approx(OFF)
    assert frame.exact.to_numpy() == pytest.approx(OLS.params.to_numpy())
    assert frame.std_error.to_numpy() == pytest.approx(OLS.bse.to_numpy())
    assert frame.std_errors_off.to_numpy() == pytest.approx([3, 0.5, 0], abs=1e-9)


def test_the_plot_draws_the_predictions_and_each_error_in_standard_errors():
    fit, errors = regbench.check((OFF[:2], OFF[2]), X, y).plot().axes
    assert [bar.get_width() for bar in errors.patches[1:]] == pytest.approx([3, -0.5, 0], abs=1e-9)
    assert not errors.get_yticklabels()[0].get_parse_math()
    rows, exact, model = (line.get_ydata() for line in fit.lines)
    assert len(rows) == 300
    assert set(rows) <= set(y)
    for drawn, predictions in ((exact, OLS.fittedvalues), (model, X @ OFF[:2] + OFF[2])):
        assert np.abs(drawn[:, None] - predictions.to_numpy()).min(1).max() < 1e-9


def test_several_targets_each_have_their_rows_and_the_worst_is_drawn():
    both = pd.DataFrame({"right": y, "wrong": y})
    result = regbench.check((np.array([OLS.params[:2], [0, 0]]), [OLS.params.iloc[2], 0]), X, both)
    assert list(result.to_frame().target) == ["right"] * 3 + ["wrong"] * 3
    assert [result.plot(name).axes[0].get_ylabel() for name in (None, "right")] == [
        "wrong",
        "right",
    ]
    with pytest.raises(regbench.UsageError, match="'right'"):
        result.plot("rigth")


@pytest.mark.filterwarnings("error")
def test_a_model_with_no_usable_coefficients_is_still_drawn():
    curved = regbench.check(lambda rows: rows["b"] ** 2, X[["b"]], y)
    x, predicted = curved.plot().axes[0].lines[2].get_data()
    assert predicted == pytest.approx(x**2)
    assert curved.to_frame().model.isna().all()
    assert (
        "The model has diverged"
        in regbench.check(([np.nan, np.inf], 0), X, y).plot().saved("svg").decode()
    )
