"""This test breaks healthy clusters in one known way, and checks the root cause and the first fix of each finding."""
