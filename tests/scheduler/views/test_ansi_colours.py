from portal.scheduler.views.ansi_colours import to_html


def test_colours_become_classes_and_all_else_stays_text():
    html = to_html(b"\x1b[1;31m<b>\x1b[0m\r\n\x1b]8;;javascript:x\x07link\x1b[2K \xff\0 [red]")
    assert html == '<span class="ansi-fg1 ansi-bold">&lt;b&gt;</span>\nlink \ufffd\ufffd [red]'
