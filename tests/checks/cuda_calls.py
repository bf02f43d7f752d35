"""Calls that all work on the CPU, sorted by what PyTorch's source says that CUDA does with them."""

import torch

REFUSED = [
    "row + torch.ones(3)",
    "row.clamp(min=one)",
    "torch.clamp(row, one, one)",
    "row.clip(max=one)",
    "row.clamp_min_(one)",
    "counts.sum().clamp(min=torch.tensor(1))",
    "one.clamp(max=row.sum())",
    "torch.stack([row.sum(), one])",
    "torch.stack([counts.sum(), torch.tensor(1)])",
    "torch.hstack([row, one])",
    "torch.cat([torch.tensor([]), row])",
    "row.index_select(0, torch.tensor(1))",
    "row.index_add(0, torch.tensor(1), row[:1].clone())",
    "row.masked_select(torch.tensor(True))",
    "torch.isin(counts, torch.tensor(1))",
    "one += row.sum()",
    "row[row > 0] = torch.ones(3)",
    "square @ square",
    "square.mv(counts)",
    "counts.dot(counts)",
    "torch.bmm(square[None], square[None])",
    "torch.nn.functional.linear(square, square)",
    "torch.einsum('ij,j->i', square, counts)",
]
ALLOWED = [
    "row * one + one",
    "row += one",
    "one = one + row.sum()",
    "torch.maximum(row, one)",
    "torch.where(row > 0, row, one)",
    "row.masked_fill(row > 0, one)",
    "row.clamp(min=one, max=5)",
    "row.clamp(min=row.new_ones(()))",
    "torch.stack([row.sum(), one.to(row.device)])",
    "torch.stack([one, one]).to(row) + row[:2]",
    "row.index_add(0, counts, row.clone(), alpha=torch.tensor(2))",
    "row[row > 0] = one",
    "row[:] = torch.ones(3)",
    "square[counts[0]] = torch.ones(3)",
    "square.float() @ square.float()",
    "square.cpu() @ square.cpu()",
    "torch.outer(counts, counts)",
    "torch.einsum('ij,j->ij', square, counts)",
    "torch.einsum('ij->j', square)",
]


def run(call, to_gpu):
    """Makes the call with `one` on the CPU, and the other tensors where `to_gpu` puts them."""
    on_gpu = {
        "row": torch.tensor([1.0, 2.0, 3.0]),
        "counts": torch.tensor([0, 1, 2]),
        "square": torch.ones(3, 3, dtype=torch.int64),
    }
    names = {name: to_gpu(tensor) for name, tensor in on_gpu.items()}
    exec(call, {"torch": torch, "one": torch.tensor(1.0), **names})
