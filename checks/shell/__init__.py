"""Checks that `toolspool setup` gives views inside the shell tool of each real client."""
