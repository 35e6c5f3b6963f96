"""The rules: pure functions of the log, and under `edge` what gathers their facts."""
