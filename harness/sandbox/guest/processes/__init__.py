"""The container's other processes: the commands that the host starts, their clocks, and what /proc says."""
