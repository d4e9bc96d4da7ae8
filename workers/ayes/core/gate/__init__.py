"""The gate: executors echo their reading of a plan, and one verdict says whether they all agree."""
