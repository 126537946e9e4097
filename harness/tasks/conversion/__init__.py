"""What is shared by the code that makes tasks out of datasets, exercises and commits."""
