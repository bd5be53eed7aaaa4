"""What the user asked for: settings files, flags, and the choice of rules."""
