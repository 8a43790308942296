"""This package models kube-scheduler: its filters, its scores, its preemption and the state that they read."""
