"""Stand a network in for a slow simulator, optimise through its Jacobian, and export it to C.

Needs: pip install scikit-learn matplotlib; and a C compiler, to run the exported model.
"""

import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import nnc

# A launch is a speed in m/s, an angle in degrees and a backspin in rpm.
LOW, HIGH = np.array([40.0, 5.0, 0.0]), np.array([80.0, 45.0, 8000.0])


def simulate(launches: np.ndarray, step: float = 0.005) -> np.ndarray:
    """Return how many metres a ball flies. Its spin gives it lift, and costs it drag."""
    speed, angle, spin = np.atleast_2d(launches).T
    velocity = speed * np.exp(1j * np.radians(angle))  # complex numbers: along + i·up
    place, distance = 0 * velocity, np.full(len(speed), np.nan)
    while np.isnan(distance).any():
        ratio = spin / 450 / abs(velocity)  # of the surface's speed to the ball's
        drag, lift = 0.2 + 0.35 * ratio, 0.35 * np.tanh(5 * ratio)
        velocity += step * (0.019 * abs(velocity) * velocity * (1j * lift - drag) - 9.81j)
        place += step * velocity
        lands = np.isnan(distance) & (place.imag < 0)
        beyond = place.imag[lands] * velocity.real[lands] / velocity.imag[lands]
        distance[lands] = place.real[lands] - beyond
    return distance


X = np.random.default_rng(0).uniform(LOW, HIGH, (1500, 3))
y = simulate(X)
# Tanh has smooth derivatives, and L-BFGS fits a small table without noise closely.
regressor = nnc.MLPRegressor((24, 24), "tanh", solver="lbfgs", max_iter=5000, random_state=0)
model = regressor.fit(X[:1200], y[:1200]).model_
error = np.sqrt(np.mean((model.predict(X[1200:]) - y[1200:]) ** 2))
print(f"the surrogate is off by {error:.2f} m, on flights of {y.min():.0f} to {y.max():.0f} m")
assert error < 2

# The longest flight at one speed. The search runs from 0 to 1 in each range, to be well scaled.
SPEED = 60.0


def launch_at(shares: np.ndarray) -> np.ndarray:
    return np.append(SPEED, LOW[1:] + shares * (HIGH - LOW)[1:])


def shortfall(shares: np.ndarray) -> tuple[float, np.ndarray]:
    launch = launch_at(shares)
    slopes = model.jacobian(launch)[0]  # metres for each m/s, degree and rpm
    return -model.predict(launch), -(slopes * (HIGH - LOW))[1:]


found = minimize(shortfall, [0.9, 0.9], jac=True, bounds=[(0, 1)] * 2)
best = launch_at(found.x)
print(f"after {found.nfev} calls: {best[1]:.1f} degrees and {best[2]:.0f} rpm")

# An optimiser seeks out a surrogate's errors, so the simulator has the last word.
grid = np.array([launch_at(shares) for shares in np.mgrid[0:1:30j, 0:1:30j].reshape(2, -1).T])
flown, flights = simulate(best)[0], simulate(grid)
print(f"predicted {-found.fun:.1f} m, simulated {flown:.1f} m;", end=" ")
print(f"the best of {len(grid)} simulations is {flights.max():.1f} m")
assert flown > flights.max() - 1

figure, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
angles, spins = grid[:, 1].reshape(30, 30), grid[:, 2].reshape(30, 30)
levels = flights.max() // 1 - np.array([80, 50, 30, 15, 7, 2])
lines = ax.contour(angles, spins, flights.reshape(30, 30), levels, colors="C0")
for label in ax.clabel(lines, fmt="%d m"):
    label.set_backgroundcolor("white")
ax.contour(angles, spins, model.predict(grid).reshape(30, 30), levels, colors="C1", linestyles="--")
ax.plot(*best[1:], "k*", markersize=12)
ax.set(xlabel="angle (degrees)", ylabel="backspin (rpm)")
ax.set_title("the simulator (solid), the surrogate (dashed) and its optimum")
figure.savefig("surrogate.png")

# Two files, with the scaling inside, that need nothing but a C compiler.
nnc.export_c(model, "surrogate", name="flight")
Path("surrogate/main.c").write_text(f"""\
#include <stdio.h>
#include "flight.h"

int main(void) {{
    double launch[FLIGHT_INPUTS] = {{{", ".join(map(str, best))}}}, distance[FLIGHT_OUTPUTS];
    if (flight_predict(launch, distance) != 0) return 1;
    printf("%f\\n", distance[0]);
    return 0;
}}
""")
if compiler := shutil.which("cc"):
    build = [compiler, "-O2", "main.c", "flight.c", "-lm", "-o", "flight"]
    subprocess.run(build, cwd="surrogate", check=True)
    from_c = float(subprocess.check_output(["surrogate/flight"]))
    print(f"the C program in surrogate/ predicts {from_c:.1f} m")
    assert abs(from_c - model.predict(best)) < 0.01
else:
    print("the C files are in surrogate/; there is no cc on the PATH to build them")
