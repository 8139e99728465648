"""When things fall due: pure functions of time, with no clock and no database."""
