"""Readers of saved models, graphs and configs. None of them runs or unpickles what it reads."""
