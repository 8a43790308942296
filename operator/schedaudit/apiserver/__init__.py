"""This package models what the API server does to a new pod. Each admission plugin has one module."""
