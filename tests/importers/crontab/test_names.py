import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.importers.crontab.programs import program
from tests.support.imports import read


def drafts(*lines):
    return read("\n".join(lines), "UTC", False).jobs


def names(*lines):
    return [draft.name for draft in drafts(*lines)]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python manage.py clearsessions", "manage-clearsessions"),
        ("cd /srv && venv/bin/python -u manage.py --settings prod digest", "manage-digest"),
        ("php artisan schedule:run >> /dev/null 2>&1", "artisan-schedule-run"),
        ("$PHP $APP/artisan queue:work", "artisan-queue-work"),
        ("curl -fsS -m 10 https://host/cron/digest", "curl-digest"),
        ("wget -q -O - 'https://host/index.php?task=mail&id=1'", "wget-mail"),
        ("curl https://shop.example/", "curl-shop-example"),
        ("docker exec -u www cloud php -f /var/www/html/cron.php", "cloud-cron"),
        ("docker compose -f a.yml exec -T web ./manage.py digest", "manage-digest"),
        ("docker run --rm -v /a:/b acme/reaper:1.2 --all", "reaper"),
        ("docker compose run --rm certbot renew", "certbot-renew"),
        ("docker system prune -f", "docker-system-prune"),
        ("bash -l -c 'cd /a && A=1 bundle exec rake feeds:fetch[1] -s'", "rake-feeds-fetch"),
        (r"bash -lc 'bin/rails runner -e live '\''Feed.pull'\'''", "rails-runner-Feed-pull"),
        ("test -x /bin/a || { cd / && run-parts -v /etc/cron.daily; }", "run-parts-cron-daily"),
        ("nice -n 9 timeout 1h flock -n /tmp/l /opt/backup.sh && curl http://h/ok", "backup"),
        ("su -c '/opt/tidy.sh -v' shop", "tidy"),
        ("perl -e 'sleep int(rand(60))' && certbot -q renew", "certbot-renew"),
        ("python -m shop.jobs.digest", "digest"),
        ("python /opt/export.py && /opt/upload", "export"),
        ("/opt/shop/run.sh", "shop-run"),
        ("find /srv/uploads -mtime +7 -delete", "find-uploads"),
        ("echo vacuum | psql shop", "psql"),
        ("> /var/log/big.log", "job"),
    ],
)
def test_a_job_is_named_after_what_it_does(command, name):
    assert names(f"@daily {command}") == [name]


def test_a_variable_that_holds_the_program_is_followed():
    assert names("M=/usr/bin/python /srv/manage.py", "@daily $M digest") == ["manage-digest"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("dump.sh", "dump.sh --full -v", ["dump", "dump-full"]),
        ("pg_dump -U app shop", "pg_dump -U app blog", ["pg_dump-shop", "pg_dump-blog"]),
        ("prune --keep 7", "prune --keep 30", ["prune-keep-7", "prune-keep-30"]),
        ("/a/backup.sh", "/b/Backup.sh", ["backup-a", "Backup-b"]),
        ("cd /srv/eu && ./pay", "cd /srv/us && ./pay", ["pay-eu", "pay-us"]),
        ("REGION=eu pay", "REGION=us pay", ["pay-eu", "pay-us"]),
        ("docker exec db1 tidy", "docker exec db2 tidy", ["tidy-db1", "tidy-db2"]),
        ("curl http://eu/ping", "curl http://us/ping", ["curl-ping-eu", "curl-ping-us"]),
    ],
)
def test_namesakes_are_told_apart_by_their_commands_first(first, second, expected):
    assert names(f"0 1 * * * {first}", f"0 2 * * * {second}") == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("30 2 * * *", "0 14 * * *", ["poll-0230", "poll-1400"]),
        ("0 2 * * 1-5", "0 2 * * 0", ["poll-weekdays", "poll-sun"]),
        ("@daily", "@monthly", ["poll-daily", "poll-day-1"]),
        ("*/5 * * * *", "@hourly", ["poll-every-5m", "poll-hourly"]),
        ("@60", "@300", ["poll-every-60s", "poll-every-300s"]),
    ],
)
def test_the_same_command_is_told_apart_by_its_times(first, second, expected):
    assert names(f"{first} poll", f"{second} poll") == expected


def test_a_number_is_the_last_resort_and_takes_no_other_jobs_name():
    found = names("@daily poll", "@daily poll", "@daily poll-2", "@daily POLL")
    assert found == ["poll", "poll-3", "poll-2", "POLL-4"]


def test_other_names_are_more_specific_and_not_taken_in_the_file():
    first, _ = drafts("30 2 * * * /opt/shop/backup.sh --full", "@daily backup-daily")
    assert first.other_names == ["backup-full", "backup-shop", "backup-0230"]


@pytest.mark.parametrize(
    "command",
    [
        "mysqldump -p{} shop",
        "sync -p {}",
        "sync --password {}",
        "sync --api-key={}",
        "redis-cli -a {} save",
        "DB_PASSWORD={} sync",
        "sshpass -p {} ssh host sync",
        "echo {} | sync",
        "curl -u bob:{} https://host/ping",
        "curl https://bob:{}@host/ping",
        "curl https://host/ping?token={}",
        "curl https://host/ping/7f3a9c2e-{}",
        "sync Xq7{}",
        "sync {}42",
    ],
)
def test_a_password_stays_out_of_every_name(command):
    found = drafts(*(f"@daily {command.format(word)}" for word in ("swordfish", "other")))
    assert "swordfish" not in str([(draft.name, draft.other_names) for draft in found])


WORDS = ["a", "A", "a-2", "a-b", "b", "--b", "/b/a", "2", "x" * 39, "y" * 120, "@", "ß", "SS"]
commands = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join)
lines = st.tuples(st.sampled_from(["@daily env ", "@hourly env "]), commands).map("".join)


@settings(derandomize=True)
@given(st.lists(lines, max_size=12))
def test_every_line_gets_a_valid_name_of_its_own(lines):
    found = drafts(*lines)
    assert len({draft.name.casefold() for draft in found}) == len(lines)
    assert all(len(name) <= 100 for draft in found for name in draft.other_names)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("backup.sh --full", "backup.sh --full -v"),
        ("backup.sh --keep 7", "backup.sh --keep 30 >> /var/log/b.log 2>&1 # longer"),
        ("/opt/tidy", "nice flock -n /tmp/l /opt/tidy | logger && curl http://h/ok"),
        ("-n /opt/tidy", "/opt/tidy"),
        ("python manage.py digest", "python3 manage.py --settings=live digest -v 2"),
        ("curl http://h/digest?token=a", "curl -fsS http://h/digest?token=b"),
    ],
)
def test_a_change_of_options_leaves_the_program_the_same(old, new):
    assert program(old) == program(new)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a/backup.sh", "/b/backup.sh"),
        ("cd /a && ./backup.sh", "cd /b && ./backup.sh"),
        ("backup.sh files", "backup.sh mail"),
        ("python manage.py digest", "python manage.py clearsessions"),
        ("docker exec a tidy", "docker exec b tidy"),
        ("docker run --rm a", "docker run --rm b"),
        ("git -C /a pull", "git -C /b pull"),
        ("git pull && ./build", "git pull && ./deploy"),
        ("rsync -a /a nas:", "rsync -a /b nas:"),
        ("curl -s http://h/a", "curl -s http://h/b"),
        ("curl http://h/?task=a", "curl http://h/?task=b"),
        ("> /var/log/a", "> /var/log/b"),
    ],
)
def test_other_work_is_another_program(one, other):
    assert program(one) != program(other)
