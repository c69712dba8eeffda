"""Read and write users' files: eval sets, answers and labels."""
