from portal.scheduler.views.job_form import to_text


def as_sent(spec, **changes):
    fields = to_text(spec, "UTC") | changes
    return {
        name: text.replace("\n", "\r\n") if isinstance(text, str) else text
        for name, text in fields.items()
    }
