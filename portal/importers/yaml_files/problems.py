"""Collects the errors in YAML files, up to a number that a person could still read."""

from portal.importers.drafts import Place, Reading

MAX_PROBLEMS = 200


class TooManyProblems(Exception):
    pass


class Problems:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._warned: set[Place] = set()
        self.count = 0

    def refuse(self, place: Place, message: str) -> None:
        self._reading.refuse(place, message)
        self.count_one(place)

    def count_one(self, place: Place) -> None:
        self.count += 1
        if self.count == MAX_PROBLEMS:
            message = f"Rota stopped reading after {MAX_PROBLEMS} errors. There may be more."
            self._reading.refuse(place, message)
            raise TooManyProblems

    def warn(self, place: Place, message: str) -> None:
        """Warns once of a line, however many aliases lead to it."""
        if place not in self._warned:
            self._warned.add(place)
            self._reading.approximate(place, message)


def given_twice(what: str, first: Place) -> str:
    return f"{what} is given twice. The first is at {first}. Remove or rename one."
