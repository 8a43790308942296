"""This package models how the API server admits and evicts pods. Each admission plugin has one module."""
