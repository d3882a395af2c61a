"""The exact conditional test of an r x c table. Start reading at ``engine``."""
