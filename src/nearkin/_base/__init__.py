"""What every area stands on: checks, sparse input, threads, progress and saved files."""
