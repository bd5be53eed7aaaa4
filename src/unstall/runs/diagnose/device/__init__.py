"""Why an accelerator is idle, from the traces that `torch.profiler` writes."""
