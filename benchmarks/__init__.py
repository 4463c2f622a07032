"""Times this namespace beside every installed peer."""
