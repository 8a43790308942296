"""This package models Dynamic Resource Allocation: the published devices, the claims on them, and the allocator."""
