"""From a sweep's Parquet tables to rankings, comparisons, budget curves and the report.

    reading -> (budgets) -> statistics -> leaderboard, compare -> display, terminal, report, frames

`harness run` ends by printing a leaderboard, so that path imports neither pandas nor scipy.stats.
"""
