"""Random tight clusters: each trigger played for real, against what `audit` predicts."""
