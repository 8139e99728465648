"""What Rota knows about the programs that crontabs often run."""

import re
from typing import NamedTuple


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Wrapper(NamedTuple):
    """A program that runs the command in its arguments."""

    takes_value: frozenset[str] = frozenset()  # its options that a value follows
    operands: int = 0  # how many other arguments come before the command
    is_remote: bool = False  # its last operand is the container or host that runs the command
    is_image: bool = False  # that operand may have a program of its own, which gets the rest


_CONTAINER = Wrapper(
    word_set(
        "-e --env --env-file -u --user -w --workdir -v --volume --name --network --net -p "
        "--entrypoint --volumes-from --mount --link -c --container -n --namespace "
        "-l --label -m --memory --cpus --gpus --device --platform --pull --restart --hostname "
        "--add-host --cap-add --log-driver --log-opt --secret"
    ),
    operands=1,
    is_remote=True,
)
WRAPPERS = {
    **dict.fromkeys(
        word_set("nohup exec chronic cronic time command setsid busybox npx"), Wrapper()
    ),
    **dict.fromkeys(word_set("run-one xvfb-run cronwrap systemd-inhibit caffeinate"), Wrapper()),
    **dict.fromkeys(word_set("envdir setlock setuidgid gosu su-exec chrt"), Wrapper(operands=1)),
    **dict.fromkeys(word_set("s6-setuidgid setuser taskset"), Wrapper(operands=1)),
    "env": Wrapper(word_set("-u -C")),
    "nice": Wrapper(word_set("-n")),
    "ionice": Wrapper(word_set("-c -n")),
    "sudo": Wrapper(word_set("-u -g --user")),
    "doas": Wrapper(word_set("-u")),
    "sshpass": Wrapper(word_set("-p -f")),
    "systemd-cat": Wrapper(word_set("-t -p")),
    "timeout": Wrapper(word_set("-s -k --signal --kill-after"), operands=1),
    "flock": Wrapper(word_set("-w -E --wait --timeout"), operands=1),
    "lockf": Wrapper(word_set("-t"), operands=1),
    **dict.fromkeys(word_set("su runuser"), Wrapper(word_set("-s --shell"), operands=1)),
    "ssh": Wrapper(word_set("-i -p -o -l -F -J"), operands=1, is_remote=True),
    # These are wrappers only with this subcommand.
    **dict.fromkeys(("bundle exec", "rbenv exec", "poetry run", "pipenv run"), Wrapper()),
    "uv run": Wrapper(word_set("--project --directory --with --python --env-file")),
    "conda run": Wrapper(word_set("-n --name -p")),
    "cronitor exec": Wrapper(operands=1),
    **{
        f"{tool} {subcommand}": _CONTAINER._replace(is_image=subcommand == "run")
        for tool in ("docker", "podman", "docker-compose", "kubectl")
        for subcommand in ("exec", "run")
    },
}

SHELL = re.compile(r"(?:ba|da|a|k|z)?sh")
INTERPRETER = re.compile(
    r"(?:python|pypy|(?:ea-)?php|perl|ruby)[0-9.]*(?:-cli|-cgi)?|node(?:js)?|java|Rscript|bun|tsx|ts-node|lua|pwsh|expect"
)
INTERPRETER_TAKES_VALUE = word_set("-d -W -X -I -o -eo -euo -cp -classpath")
SCRIPT_ENDING = re.compile(r"\.(?:sh|bash|py|php|phar|pl|rb|js|mjs|ts|jar|R)$")


class Tool(NamedTuple):
    """A program whose arguments say what it does, even when options come before them."""

    takes_value: frozenset[str] = frozenset()
    depth: int = 1  # how many of those arguments belong in a job's name
    folder_options: frozenset[str] = frozenset()  # each says where it works, as `cd` would


TOOLS = {
    **dict.fromkeys(word_set("manage django-admin"), Tool(word_set("--settings --pythonpath -v"))),
    **dict.fromkeys(
        word_set("artisan console magento occ yii cake spark"), Tool(word_set("--env -e"))
    ),
    **dict.fromkeys(
        word_set("rake make"), Tool(word_set("-f -C -j"), folder_options=word_set("-C -f"))
    ),
    **dict.fromkeys(
        word_set("npm yarn pnpm"), Tool(word_set("--prefix --cwd"), 2, word_set("--prefix --cwd"))
    ),
    **dict.fromkeys(word_set("systemctl service supervisorctl"), Tool(depth=2)),
    **dict.fromkeys(word_set("certbot apt apt-get yum dnf borg"), Tool()),
    "rails": Tool(word_set("-e --environment"), depth=2),
    "flask": Tool(word_set("--app -A"), depth=2),
    "drush": Tool(word_set("-r -l --root --uri"), folder_options=word_set("-r --root")),
    "wp": Tool(depth=3, folder_options=word_set("--path")),
    "git": Tool(word_set("-C -c"), folder_options=word_set("-C")),
    "restic": Tool(word_set("-r --repo -p --password-file")),
    "rclone": Tool(word_set("--config")),
    "aws": Tool(word_set("--profile --region"), depth=2),
    "docker": Tool(word_set("-H --context"), depth=2),
    "podman": Tool(depth=2),
    "docker-compose": Tool(
        word_set("-f --file -p --project-name --project-directory --env-file"),
        folder_options=word_set("-f --file --project-directory"),
    ),
    "kubectl": Tool(word_set("-n --namespace --context --kubeconfig"), depth=2),
    "run-parts": Tool(word_set("--regex")),
    "logrotate": Tool(word_set("-s --state")),
    **dict.fromkeys(word_set("find rm cp mv"), Tool()),
    "rsync": Tool(
        word_set("-e --rsh --exclude --include --exclude-from --password-file --log-file")
    ),
}
FETCHERS = word_set("curl wget fetch lynx")

# These steps prepare for a command's work, or decide whether it happens.
PRELUDES = word_set(
    "cd pushd test [ [[ . source sleep export umask ulimit set unset eval for true : exit mkdir "
    "which type pgrep pidof mountpoint flock"
)
# These say that the work was done, unless the command has nothing else.
REPORTERS = word_set("echo printf date logger mail mailx sendmail touch") | FETCHERS

_OTHERS = word_set(
    "cat ls ln chmod chown tar gzip zip scp grep sed awk du df kill pkill killall "
    "psql pg_dump pg_dumpall vacuumdb mysql mysqldump mysqlcheck mongodump redis-cli sqlite3 "
    "crontab tmpwatch tmpreaper truncate fstrim clamscan ntpdate screen tmux bundle poetry uv"
)
_WELL_KNOWN = _OTHERS | PRELUDES | REPORTERS | WRAPPERS.keys() | TOOLS.keys()


_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin")


def short_name(word: str) -> str:
    """Returns a program's name without its folder or ending. $PHP counts as php."""
    name = word.rpartition("/")[2]
    if variable := re.fullmatch(r"\$\{?(\w++)\}?", name):
        return re.sub("_(?:bin|cmd|path|exec?)$", "", variable[1].lower())
    return SCRIPT_ENDING.sub("", name)


def identify(word: str) -> str:
    """Returns the name by which to look a program up here, or nothing if it is someone's own.

    A script such as export.py or /opt/shop/fetch has only the name of a well-known program.
    """
    folder, name = word.rpartition("/")[0], short_name(word)
    if SCRIPT_ENDING.search(word):
        return name if name in ("manage", "django-admin", "wp", "drush") else ""
    is_common_word = name in PRELUDES or name in REPORTERS
    return "" if is_common_word and folder not in _SYSTEM_FOLDERS else name


def is_well_known(name: str) -> bool:
    return name in _WELL_KNOWN or bool(SHELL.fullmatch(name) or INTERPRETER.fullmatch(name))
