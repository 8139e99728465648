"""What is read out of an email, as the usual mail programs write them."""

import base64
from email.header import Header

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.desk.inbox import html_text, mime, parsing, quoting
from portal.desk.inbox.automatic import Automatic
from tests.support.email import write

pytestmark = [pytest.mark.parametrize("backend", ["sqlite"]), pytest.mark.usefixtures("app")]

OUTLOOK = "From: Desk <help@example.com>\nSent: 04 January 2027 09:12\nTo: C\nSubject: S\n\nOld"
HISTORIES = {
    "gmail": "New\n\nOn Mon, 4 Jan 2027 at 09:12, Desk <\nhelp@example.com> wrote:\n\n> Old\n>\n> Old",
    "gmail in German": "New\n\nAm Mo., 4. Jan. 2027 um 09:12 Uhr schrieb Desk <h@example.com>:\n\n> Old",
    "apple": "New\n\nSent from my iPhone\n\n> On 4 Jan 2027, at 09:12, Desk wrote:\n>\n> Old",
    "outlook": f"New\n\n{'_' * 32}\n{OUTLOOK}",
    "outlook on a phone": f"New\n\nGet Outlook for iOS<https://example.com/o>\n{'_' * 32}\n{OUTLOOK}",
    "outlook in French": "New\n\nDe : Desk\nEnvoyé : lundi 4 janvier 2027 09:12\nÀ : C\nObjet : S\n\nOld",
    "old outlook": f"New\n\n-----Original Message-----\n{OUTLOOK}",
    "thunderbird": "On 04/01/2027 09:12, Desk wrote:\n"
    + "> Old\n" * 9
    + "\nNew\n\n-- \nOld signature",
    "a signature below the quotation": "New\n\n> Old\n\n-- \nOld signature",
}


@pytest.mark.parametrize("text", HISTORIES.values(), ids=HISTORIES)
def test_history_and_signatures_are_folded_and_kept(text):
    email = parsing.read(write(text, "Re: Help"))
    assert email.text == "New"
    assert email.full_text.split() == text.split()


@pytest.mark.parametrize(
    "text",
    [
        "> Which account?\n\nThe joint one.\n\n> Since when?\n\nMarch.",
        "My trip:\n\nFrom: London\nTo: Paris\nClass: second",
        "- one\n- two\n\nThanks,\nand one more thing",
        "See this.\n\n---------- Forwarded message ---------\n" + OUTLOOK,
        "> Only a quotation",
        "Hello,\n\nInvoice 10442 was charged twice.\nThe bank shows:\n\n> 2 x 49.00",
        "Change this:\nFrom: London\nTo: Paris\nDeparts: 09:30\nto Friday.",
        "First question.\n--\nAnd can you refund me?",
    ],
)
def test_what_the_sender_wrote_is_not_folded(text):
    email = parsing.read(write(text))
    assert (email.text, email.full_text) == (text, None)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("utf-8", "utf-8", "Grüße 🙂"),
        ("iso-8859-1", "cp1252", "“5 €”"),
        ("iso-8859-2", "iso-8859-2", "Zażółć"),
        ("koi8-r", "koi8-r", "Привет"),
        ("windows-1251", "cp1251", "Привет"),
        ("iso-2022-jp", "iso-2022-jp", "こんにちは"),
        ("Shift_JIS", "cp932", "①です"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("us-ascii", "utf-8", "Grüße"),
        ("unknown-8bit", "cp1252", "Grüße"),
        ("punycode", "utf-8", "Grüße"),
    ],
)
def test_character_sets(label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    head = f"From: =?{label}?B?{encoded}?= <c@example.com>\nSubject: =?{label}?b?{encoded}?=\n"
    head += f'Content-Type: text/plain; charset="{label}"\n\n'
    email = parsing.read(head.encode() + text.encode(codec))
    assert (email.name, email.subject, email.text) == (text, text, text)


def test_a_long_subject_in_several_encoded_words_is_one_line():
    subject = "Größe " * 20 + "\r\nBcc: x"
    assert mime.words(Header(subject, "utf-8").encode()) == "Größe " * 20 + "Bcc: x"


def test_html_becomes_text_with_its_links_and_its_quotations():
    html = (
        "<html><head><style>p {color: red}</style><script>alert(1)</script></head><body>"
        '<p>See <a href="https://example.com/a">this</a>.<img src="https://example.com/spy.gif"></p>'
        "<table><tr><td>A</td><td>1</td></tr></table><ul><li>one</li></ul></body></html>"
        "<div>On 4 Jan 2027, Desk wrote:</div><blockquote>Old<br>words</blockquote>"
    )
    email = parsing.read(write(html=html))
    assert email.text.split("\n") == ["See this <https://example.com/a>.", "", "A 1", "* one"]
    assert email.full_text.endswith("Desk wrote:\n> Old\n> words")


def test_layout_cannot_make_html_grow():
    wide = f"<table><tr><td>{'x' * 5000}</td><td>y</td></tr>{'<tr><td>a</td><td>b</td></tr>' * 500}"
    html = f'{wide}</table><div style="margin-left: 99999999em; margin-top: 99999999em">z</div>'
    assert len(html_text.to_text(html)) < len(html)


@pytest.mark.parametrize(
    "start",
    ["<font>" * 3000, "<b></b>" * 16_000, '<a href="http://x">y</a>&#12;'],
    ids=["deep", "long", "odd"],
)
def test_html_that_cannot_be_laid_out_still_gives_its_words(start):
    assert parsing.read(write(html=f"{start}<p>Refund &amp; close")).text.endswith("Refund & close")


def test_a_plain_version_that_only_points_to_the_html_is_passed_over():
    raw = (
        b"From: c@example.com\nContent-Type: multipart/alternative; boundary=a\n\n--a\n\nUse an HTML viewer."
        b"\n--a\nContent-Type: text/html\nContent-Transfer-Encoding: base64 \n\nPHA+UmljaDwvcD4=\n--a--"
    )
    assert parsing.read(raw).text == "Rich"


def test_no_codec_that_a_sender_names_is_run():
    part = mime.parse(b"Content-Type: text/plain; charset=punycode\n\nabc-\xff")
    assert (part.get_payload(), mime.children_of(part)) == ("abc-\udcff", [])


def test_lines_that_thunderbird_wrapped_are_joined():
    raw = b"From: c@example.com\nContent-Type: text/plain; format=flowed\n\nOne \nline.\nTwo.\n"
    assert parsing.read(raw).text == "One line.\nTwo."


def test_apple_mail_hides_files_inside_the_html_version():
    raw = (
        "From: c@example.com\nContent-Type: multipart/alternative; boundary=a\n\n"
        "--a\n\nPlain\n--a\nContent-Type: multipart/mixed; boundary=b\n\n"
        "--b\nContent-Type: text/html\n\n<p>Rich</p>\n"
        "--b\nContent-Type: application/pdf\n"
        "Content-Disposition: inline; filename*=utf-8''..%2FGr%C3%B6%C3%9Fe.pdf\n\n%PDF\n--b--\n--a--"
    )
    email = parsing.read(raw.encode())
    assert (email.text, email.files) == ("Plain", [("Größe.pdf", b"%PDF")])


def test_a_text_over_the_limit_is_kept_whole_in_a_file():
    email = parsing.read(write(text := "word " * 10_000 + "end"))
    assert len(email.text) == 20_000
    assert email.files == [("long-text.txt", text.encode())]
    huge = parsing.read(write(text := "word\n" * 200_000 + "end"))
    assert huge.files[-1].data.split() == text.encode().split()


def test_an_image_inside_html_becomes_a_file():
    email = parsing.read(write(html=f'<img src="data:image/png;base64,{"A" * 900_000}">See above'))
    assert (email.text, email.files) == ("See above", [])
    assert email.embedded == [("image.png", bytes(675_000))]


def test_no_copy_of_a_long_text_holds_a_token():
    email = parsing.read(write("é\n" * 300_000 + f"rota-{'a' * 32}"))
    assert email.text.startswith("é")
    assert [b"aaaa" in file.data for file in email.files] == [False, False]


@pytest.mark.parametrize(
    ("headers", "kind"),
    [
        ({"Auto_Submitted": "auto-replied"}, Automatic.REPLY),
        ({"subject": "Automatic reply: Help"}, Automatic.REPLY),
        ({"X_Autoreply": "yes"}, Automatic.REPLY),
        ({"Return_Path": "<>"}, Automatic.REPLY),
        ({"sender": "no-reply@example.com"}, Automatic.REPLY),
        ({"Precedence": "Bulk"}, Automatic.LIST),
        ({"List_Id": "<news.example.com>"}, Automatic.LIST),
        ({"sender": "MAILER-DAEMON"}, Automatic.BOUNCE),
        ({"sender": "help@example.com", "Auto_Submitted": "no"}, Automatic.OWN),
        ({"sender": "help@example.com"}, None),
        ({"subject": "Undeliverable: parcel 4411"}, None),
        ({"Auto_Submitted": "No"}, None),
        ({"subject": "Out of office replies do not work"}, None),
        ({"sender": "postmaster@example.org"}, None),
        ({"sender": "help@example.com", "Reply_To": "visitor@example.org"}, None),
        ({"Precedence": "list", "List_Post": "<mailto:help@example.com>"}, None),
    ],
)
def test_automatic_email_is_told_from_a_persons(app, monkeypatch, headers, kind):
    monkeypatch.setattr(app.config["ROTA"], "desk_mail_from", "Desk <Help@example.com>")
    assert parsing.read(write(**headers)).automatic is kind


def test_the_same_email_has_one_digest_however_it_comes():
    raw = write()
    piped = b"From c@example.com Mon Jan  4 09:12:00 2027\nReceived: by a\n" + raw.replace(
        b"\r\n", b"\n"
    )
    assert parsing.read(piped + b"\n").digest == parsing.read(raw).digest
    assert parsing.read(raw.replace(b"Please", b"Do")).digest != parsing.read(raw).digest


def nested(depth):
    return "".join(
        f"Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n" for n in range(depth)
    )


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (nested(3000), "nested more than 20 deep"),
        (nested(1) + "\nx\n--b0\n" * 600, "more than 500 parts"),
    ],
    ids=["depth", "parts"],
)
def test_an_email_past_a_limit_has_a_problem_and_still_its_sender(body, problem):
    email = parsing.read(f"From: c@example.com\n{body}".encode())
    assert problem in email.problem
    assert email.sender == "c@example.com"


@settings(max_examples=60)
@given(position=st.integers(0, 700), junk=st.binary(max_size=20))
def test_damage_anywhere_gives_text_that_can_be_stored(position, junk):
    raw = write("Größe\n\n> Old", files=[("a.txt", b"file")], Message_ID="<a@b>", Date="today")
    email = parsing.read(raw[:position] + junk + raw[position + 3 :])
    stored = "".join([email.name, email.subject, email.text, *(file.name for file in email.files)])
    assert b"\0" not in stored.encode()


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["", "a", "> q", "--", "On 2027 x wrote:", "From: a", "b: 9:12"])))
def test_folding_adds_nothing_and_never_hides_everything(lines):
    shown = quoting.new_text("\n".join(lines))
    assert set(shown.split("\n")) <= {"", *lines}
    assert bool(shown) == any(lines)
