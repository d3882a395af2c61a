"""Methods that find outlying cells."""
