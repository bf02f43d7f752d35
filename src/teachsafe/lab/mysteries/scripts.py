"""The six broken training scripts. Each is also the text with which its answer cell starts.

After a change here, run `teachsafe release`.
"""

# A learner edits these as they stand, so they have no annotations.
# mypy: ignore-errors

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn


def broken_1(X, y):
    model = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 1))
    shortcut = nn.Linear(8, 1)  # Most of the effect should be linear.
    weights = [*model.parameters(), *shortcut.parameters()]
    optimizer = torch.optim.SGD(weights, lr=0.01, momentum=0.9)

    def forward(rows):
        return (model(rows) + shortcut(rows)).squeeze(1)

    losses = []
    for _ in range(25):
        for batch in torch.randperm(len(X)).split(64):
            loss = F.mse_loss(forward(X[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())

    def predict(rows):
        with torch.no_grad():
            return forward(rows)

    return predict, losses


def broken_2(X, y):
    class Net(nn.Module):
        def __init__(self, widths):
            super().__init__()
            self.hidden = [nn.Linear(a, b) for a, b in pairwise(widths)]
            self.head = nn.Linear(widths[-1], 4)

        def forward(self, rows):
            for layer in self.hidden:
                rows = torch.relu(layer(rows))
            return self.head(rows)

    model = Net([64, 32, 32])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    losses = []
    for _ in range(8):
        for batch in torch.randperm(len(X)).split(64):
            loss = F.cross_entropy(model(X[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())

    def predict(rows):
        with torch.no_grad():
            return model(rows)

    return predict, losses


def broken_3(X, y):
    model = nn.Sequential(
        nn.Linear(64, 32),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(32, 4),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.005)

    def augment(rows):
        rows = rows[torch.randperm(len(rows))]
        loudness = 1 + 0.1 * torch.randn(len(rows), 1)
        return loudness * rows + 0.1 * torch.randn_like(rows)

    losses = []
    for _ in range(8):
        batches = zip(augment(X).split(64), y.split(64), strict=True)
        for rows, species in batches:
            loss = F.cross_entropy(model(rows), species)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())

    def predict(rows):
        model.eval()
        with torch.no_grad():
            return model(rows)

    return predict, losses


def broken_4(X, y):
    model = nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 10, gamma=0.5)

    def cost(promised, actual):
        late = actual - promised
        # Arriving late annoys a customer more than arriving early.
        return (torch.where(late > 0, 1.2, 0.8) * late**2).mean()

    losses = []
    for _ in range(25):
        for batch in torch.randperm(len(X)).split(64):
            loss = cost(model(X[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        schedule.step()

    def predict(rows):
        with torch.no_grad():
            return model(rows)

    return predict, losses


def broken_5(X, y):
    forms, words = nn.Embedding(2, 16), nn.Embedding(41, 16)
    head = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 6))
    weights = [forms.weight, words.weight, *head.parameters()]
    optimizer = torch.optim.Adam(weights, lr=0.01)

    def forward(rows):
        form, text = rows[:, 0], rows[:, 1:]
        real = (text > 0).unsqueeze(2)
        gist = (words(text) * real).sum(1) / real.sum(1)
        return head(torch.cat([forms(form), gist], dim=1))

    losses = []
    for _ in range(6):
        for rows, team in zip(X.split(64), y.split(64), strict=True):
            loss = F.cross_entropy(forward(rows), team)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())

    def predict(rows):
        with torch.no_grad():
            return forward(rows)

    return predict, losses


def broken_6(X, y):
    def prepare(rows):
        return (rows - rows.mean(0)) / (rows.var(0) + 1e-8).sqrt()

    model = nn.Sequential(
        nn.Linear(12, 64),
        nn.BatchNorm1d(64),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(64, 4),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    inputs, losses = prepare(X), []
    for _ in range(10):
        for batch in torch.randperm(len(X)).split(64):
            loss = F.cross_entropy(model(inputs[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    model.eval()

    def predict(rows):
        with torch.no_grad():
            return model(prepare(rows))

    return predict, losses
