"""What code does besides giving a value: changing objects, recording gradients, waiting."""
