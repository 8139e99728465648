"""Small iCalendar files."""

from itertools import count

_ids = count()


def event(name, *lines):
    uid = [] if any(line.startswith("UID:") for line in lines) else [f"UID:{next(_ids)}"]
    return ["BEGIN:VEVENT", *uid, f"SUMMARY:{name}", *lines, "END:VEVENT"]


def all_day(name, day, *lines):
    return event(name, f"DTSTART;VALUE=DATE:{day}", *lines)


def file_of(*events):
    lines = [line for each in events for line in each]
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *lines, "END:VCALENDAR", ""])
