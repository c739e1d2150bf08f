"""What runs inside the processes that the harness can lose."""
