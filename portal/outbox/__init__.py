"""Messages that leave Rota. Each is a row, written with the change that it tells of."""
