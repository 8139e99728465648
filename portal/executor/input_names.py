"""The names that a job's inputs and parameters cannot have.

Their values are data that nobody has approved. So they must not replace one of the job's own
variables, or be a variable that decides what code runs.
"""

import re
from collections.abc import Collection, Mapping

from portal.errors import Invalid

_CHANGES_HOW_IT_RUNS = re.compile(
    r"""
    # The account, the locale and the shells.
      HOME | USER | LOGNAME | LANG | LANGUAGE | LC_(ALL|COLLATE|CTYPE|MESSAGES|NUMERIC|TIME)
    | PATH | CDPATH | FPATH | SHELL | ENV | IFS | PS[0-4] | PROMPT_COMMAND | OPTIND | PWD | OLDPWD
    | BASH\w* | SHELLOPTS | GLOBIGNORE | POSIXLY_CORRECT | ZDOTDIR | TMPDIR | XDG_\w+
    # The loader and the C library.
    | LD_\w+ | DYLD_\w+ | GCONV_PATH | GLIBC_TUNABLES | LOCPATH | NLSPATH | HOSTALIASES
    # Interpreters.
    | PYTHON[A-Z]+ | PERL(5\w+|LIB) | RUBY(OPT|LIB|PATH) | GEM_(HOME|PATH) | BUNDLE_GEMFILE
    | NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED) | CLASSPATH | JAVA_(HOME|OPTS)
    | (_|JDK_)JAVA_OPTIONS | JAVA_TOOL_OPTIONS | PHPRC | PHP_INI_SCAN_DIR | LUA_(INIT|C?PATH)\w*
    | R_(PROFILE|ENVIRON|LIBS)(_USER|_SITE)? | DOTNET_STARTUP_HOOKS | AWK(LIB)?PATH
    # Programs that run what a variable names.
    | EDITOR | VISUAL | PAGER | LESSOPEN | MAKEFLAGS | MAKEFILES | TAR_OPTIONS | RSYNC_RSH
    | SSH_ASKPASS | SUDO_ASKPASS | PSQLRC | KUBECONFIG | DOCKER_HOST
    | GIT_(SSH\w*|CONFIG\w*|EXEC_PATH|ASKPASS|DIR|EDITOR|PAGER|EXTERNAL_DIFF|PROXY_COMMAND)
    | BROWSER | MANPAGER | SUDO_EDITOR | LESSCLOSE | CC | CXX | GOFLAGS | RUSTC_WRAPPER
    | PIP_(CONFIG_FILE|(EXTRA_)?INDEX_URL) | (?i:npm_config_\w+) | AWS_CONFIG_FILE
    # Where connections go, and whom they trust.
    | (?i:(https?|ftp|all|no)_proxy) | OPENSSL_\w+ | SSL_CERT_(FILE|DIR) | (CURL|REQUESTS)_CA_BUNDLE
    """,
    re.VERBOSE,
)


def why_refused(name: str, taken: Mapping[str, Collection[str]]) -> str | None:
    """`taken` has the job's other variables, by the field that gives them."""
    if _CHANGES_HOW_IT_RUNS.fullmatch(name):
        return f"The variable {name} changes how a command runs."
    field = next((field for field, names in taken.items() if name in names), None)
    return field and f"{name} is also in the job's {field}."


def check(inputs: Collection[str], taken: Mapping[str, Collection[str]]) -> None:
    for name in inputs:
        if why := why_refused(name, taken):
            raise Invalid(f"{why} Give the input another name, such as INPUT_{name}.", "inputs")
