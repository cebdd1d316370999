"""The way through PyTorch's dispatcher. Only this package imports torch for the operators."""
