"""Messages that leave Rota. Each is a row, committed with the change that it reports."""
