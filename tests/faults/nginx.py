"""nginx in front of web processes, as docs/reference/deployment.md has it, on a plain port and a TLS one."""

import grp
import os
import shutil
import subprocess

from portal.runtime import programs
from tests.support.servers import is_listening
from tests.support.tls import Authority
from tests.support.waiting import free_port, until

# As one process, it dies whole when it is killed. It also keeps its account, which it needs to
# spool a large request in a private folder.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream rota {{ {servers} }}
  server {{
    listen 127.0.0.1:{port};
    listen 127.0.0.1:{tls_port} ssl;
    ssl_certificate {authority.cert_file};
    ssl_certificate_key {authority.key_file};
    location / {{
      proxy_pass http://rota; proxy_buffering off;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
      proxy_set_header X-Forwarded-Proto $scheme;
    }}
  }}
}}
"""


class Nginx:
    def __init__(self, folder, web_ports, port=None):
        self.folder, self.authority = folder, Authority(folder)
        self.port, self.tls_port = port or free_port(), free_port()
        servers = " ".join(f"server 127.0.0.1:{each} max_fails=0;" for each in web_ports)
        (folder / "nginx.conf").write_text(CONFIGURATION.format(servers=servers, **vars(self)))
        self.start()

    def start(self):
        program = shutil.which("nginx") or programs.from_conda_forge("nginx") / "nginx"
        options = ["-p", self.folder, "-e", "nginx.log", "-c", "nginx.conf"]
        if os.geteuid() == 0:  # conda-forge's build looks for a group that Debian lacks
            options += ["-g", f"user root {grp.getgrgid(0).gr_name};"]
        self.process = subprocess.Popen([program, *options])
        until(lambda: is_listening(self.tls_port))

    def stop(self):
        self.process.kill()
        self.process.wait()
