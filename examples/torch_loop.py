"""Linear regression with PyTorch."""

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset


def train(X, y, epochs):
    rows = TensorDataset(torch.tensor(X).float(), torch.tensor(y).float().reshape(-1, 1))
    model = torch.nn.Linear(X.shape[1], 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(epochs):
        for features, targets in DataLoader(rows, batch_size=32, shuffle=True):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(features), targets).backward()
            optimizer.step()
    return model


if __name__ == "__main__":
    import regbench

    random = np.random.default_rng(0)
    X = random.standard_normal((640, 2))
    y = X @ [2.0, -1.0] + 0.5 + 0.1 * random.standard_normal(640)
    print(regbench.check(train(X, y, epochs=10), X, y, tolerance=0.1))
