"""From a contract, a call log and an outcome to findings. No input or output."""
