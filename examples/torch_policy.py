"""Train a control policy in PyTorch, then run it in nnc, where one row costs far less.

Needs: pip install torch
"""

import timeit

import numpy as np
import torch

import nnc

MOST_FORCE = 20.0  # newtons


def advance(state: np.ndarray, force: float, seconds: float = 0.02) -> np.ndarray:
    """Move a cart of 1 kg, which carries 0.1 kg on top of a light pole of 0.5 m."""
    _, speed, angle, turning = state
    sin, cos = np.sin(angle), np.cos(angle)
    push = (force + 0.1 * sin * (0.5 * turning**2 - 9.81 * cos)) / (1 + 0.1 * sin**2)
    return state + seconds * np.array([speed, push, turning, (9.81 * sin - push * cos) / 0.5])


# The policy learns to copy a linear controller. Yours may come from any training at all.
torch.manual_seed(0)
torch.set_num_threads(1)  # PyTorch's quickest setting for so small a network
policy = torch.nn.Sequential(
    torch.nn.Linear(4, 64),
    torch.nn.Tanh(),
    torch.nn.Linear(64, 64),
    torch.nn.Tanh(),
    torch.nn.Linear(64, 1),
    torch.nn.Tanh(),
)
gains = torch.tensor([[3.0], [5.0], [45.0], [9.0]])
optimizer = torch.optim.Adam(policy.parameters(), 3e-3)
for _ in range(500):
    states = torch.randn(128, 4) * torch.tensor([0.7, 0.7, 0.2, 0.7])
    optimizer.zero_grad()
    (policy(states) - torch.tanh(states @ gains / MOST_FORCE)).square().mean().backward()
    optimizer.step()

net = nnc.from_torch(policy)
print(net)
with torch.inference_mode():
    difference = np.abs(net.predict(states.numpy()) - policy(states).numpy()).max()
print(f"it differs from PyTorch by at most {difference:.0e}")
assert difference < 1e-5

# The control loop. With out=, a prediction allocates no array.
state, action = np.array([0.5, 0.0, 0.25, 0.0]), np.empty(1, np.float32)
for _ in range(500):
    net.predict(state, out=action)
    state = advance(state, MOST_FORCE * action[0])
print(f"from a lean of 0.25 rad, ten seconds later: {state[2]:.4f} rad, at {state[0]:.2f} m")
assert abs(state[2]) < 0.01

row = state.astype(np.float32)
tensor = torch.from_numpy(row)
calls = {"PyTorch": lambda: policy(tensor), "nnc": lambda: net.predict(row, out=action)}
with torch.inference_mode():
    for name, call in calls.items():
        seconds = min(timeit.repeat(call, number=1000, repeat=5)) / 1000
        print(f"{name}: {seconds * 1e6:.2f} microseconds a step")
