"""The engine, its images and builds, and clearing up after dead processes."""
