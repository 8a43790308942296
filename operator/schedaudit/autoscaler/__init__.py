"""This package models node autoscalers, and works out whether new nodes would end a shortage."""
