"""This package generates seeded, realistic clusters. A ClusterSpec becomes a Plan, and a Plan becomes objects."""
