"""What a trained run can do: load, predict and evaluate. Nothing here imports Lightning."""
