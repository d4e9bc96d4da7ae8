"""What an operator runs: the doctor, the status, repairs, tokens and dead letters."""
