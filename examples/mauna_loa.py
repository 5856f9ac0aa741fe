"""Forecast the carbon dioxide above Mauna Loa with a kernel made of four parts, and plot it in mauna_loa.png.

It needs matplotlib, and statsmodels for the series, which C. D. Keeling and T. P. Whorf measured. The model follows
section 5.4.3 of Rasmussen and Williams, Gaussian Processes for Machine Learning.
"""

import time

import numpy as np
from matplotlib.figure import Figure
from statsmodels.datasets import co2

from fastml.gaussian_process import GaussianProcessRegressor
from fastml.kernels import RBF, ExpSineSquared, RationalQuadratic, WhiteKernel

monthly = co2.load_pandas().data["co2"].resample("MS").mean().dropna()
years = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_numpy()[:, None]
ppm, known = monthly.to_numpy(), years[:, 0] < 1996

trend = 50.0**2 * RBF(50.0)
seasons = 2.0**2 * RBF(100.0) * ExpSineSquared(1.0, periodicity=1.0, periodicity_bounds="fixed")
irregularities = 0.5**2 * RationalQuadratic(alpha_bounds="fixed")
noise = 0.1**2 * RBF(0.1) + WhiteKernel(0.1**2)

level, start = ppm[known].mean(), time.perf_counter()
model = GaussianProcessRegressor(trend + seasons + irregularities + noise).fit(years[known], ppm[known] - level)
print(f"Fitted {model.kernel_.n_dims} hyperparameters in {time.perf_counter() - start:.1f} s:\n{model.kernel_}")
error = np.sqrt(np.mean((model.predict(years[~known]) + level - ppm[~known]) ** 2))
print(f"Error over the {np.sum(~known)} months held out: {error:.1f} ppm")

grid = np.arange(1958, 2020, 1 / 24)
mean, std = model.predict(grid[:, None], return_std=True)
figure = Figure(figsize=(9, 4.5), layout="constrained")
axes = figure.subplots()
axes.fill_between(grid, level + mean - 2 * std, level + mean + 2 * std, alpha=0.3, label="Two standard deviations")
axes.plot(grid, level + mean, linewidth=0.8, label="Mean")
axes.plot(years[known], ppm[known], "k.", markersize=2, label="Fitted months")
axes.plot(years[~known], ppm[~known], "r.", markersize=2, label="Months held out")
axes.set(xlabel="Year", ylabel="Carbon dioxide, ppm")
axes.legend()
figure.savefig("mauna_loa.png", dpi=150)
