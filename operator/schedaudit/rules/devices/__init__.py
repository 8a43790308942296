"""These rules are about the devices that pods claim through Dynamic Resource Allocation."""
