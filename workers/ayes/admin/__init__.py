"""What an operator runs. The flags and the printing are in cli/.

status.py        the workers, their lag and any lost records
doctor.py        all that a worker would refuse or warn of
audit.py         runs a worker's checks on every partition, for those two
repair/          rebuilds the state after an accident
dead_letters.py  reads refused records, and sends them again
tokens.py        issues and revokes executors' tokens
"""
