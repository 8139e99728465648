"""The pages, the API's reads and the sign-ins, before and after an upgrade."""

import html
import re
from collections import Counter, deque
from urllib.parse import urljoin

from tests.support.site import PASSWORD, Client

# Some jobs run every second, so only so many of the links that differ by a number are followed.
ALIKE = 4


class Pages:
    def __init__(self, site, api):
        self.site, self.api, self.opened = site, api, 0
        added = site.command("user", "add", "invited@example.com", "--role", "developer")
        self.invitation = re.search(r"http://\S+", added.stdout)[0]
        self.browser = Client(site.url).session
        self._sign_in()
        self.old_links = [url for url, status in self._crawl().items() if status == 200]

    def _submit(self, browser, url, **fields):
        token = re.search(r'name="csrf_token" value="(.+?)"', browser.get(url, timeout=60).text)[1]
        answer = browser.post(url, {"csrf_token": token, **fields}, timeout=60)
        assert answer.ok and answer.history, f"{url} answered {answer.status_code}"

    def _sign_in(self):
        url = f"{self.site.url}/sign-in"
        self._submit(self.browser, url, email="admin@example.com", password=PASSWORD)

    def _starts(self):
        """Each job's page, its first and last runs, and each query, as no list links to them all."""
        yield from ("/", "/ask")
        for job in self.api.items("/jobs"):
            yield f"/jobs/{job['id']}"
            runs = self.api.items(f"/jobs/{job['id']}/runs")
            yield from (f"/runs/{run['id']}" for run in runs[:1] + runs[-1:])
        for query in self.api.items("/desk/queries"):
            yield f"/desk/queries/{query['number']}"

    def _crawl(self):
        """Returns the status of each page that links lead to."""
        waiting = deque(dict.fromkeys(self.site.url + path for path in self._starts()))
        seen, alike, statuses = set(waiting), Counter(), {}
        while waiting:
            answer = self.browser.get(url := waiting.popleft(), timeout=60)
            statuses[url] = answer.status_code
            is_page = "html" in answer.headers.get("Content-Type", "")
            for link in re.findall(r'(?:href|hx-get)="([^"#]+)', answer.text if is_page else ""):
                link = urljoin(answer.url, html.unescape(link))
                shape = re.sub(r"[0-9a-f-]{36}|\d+|=[^&]*", "", link)
                is_ours = link.startswith(f"{self.site.url}/") and "/api/v1/" not in link
                if is_ours and "/static/" not in link and link not in seen and alike[shape] < ALIKE:
                    seen.add(link)
                    alike[shape] += 1
                    waiting.append(link)
        self.opened += len(statuses)
        return statuses

    def _read_the_api(self):
        jobs = [job["id"] for job in self.api.items("/jobs")]
        ids = {
            "{job_id}": jobs,
            "{run_id}": [
                run["id"] for job in jobs for run in self.api.items(f"/jobs/{job}/runs")[-1:]
            ],
            "{number}": [query["number"] for query in self.api.items("/desk/queries")],
        }
        statuses = {}
        for path, calls in self.api.get("/openapi.json")["paths"].items():
            path, names = path.removeprefix("/api/v1"), re.findall(r"{\w+}", path)
            if "get" in calls and len(names) <= 1:
                for value in ids.get(names[0], [1]) if names else [None]:
                    filled = re.sub(r"{\w+}", str(value), path)
                    statuses[f"/api/v1{filled}"] = self.api.request("GET", filled).status_code
        self.opened += len(statuses)
        return statuses

    def old_links_broken(self):
        # The changelog says that everyone is signed out once.
        answer = self.browser.get(f"{self.site.url}/jobs", timeout=60)
        assert answer.ok and "/sign-in" in answer.url, "the old cookie did not lead to signing in"
        self._sign_in()
        self._submit(Client("").session, self.invitation, name="Invited", password=PASSWORD)
        statuses = {url: self.browser.get(url, timeout=60).status_code for url in self.old_links}
        return [f"the old link {url} is {code}" for url, code in statuses.items() if code != 200]

    def faults_found(self):
        found = [f"{url} is {code}" for url, code in self._crawl().items() if code != 200]
        # The job figures answer 503 until their summaries are built.
        reads = self._read_the_api().items()
        return found + [f"{url} is {code}" for url, code in reads if code >= 500 and code != 503]

    def summary(self):
        return f"{len(self.old_links)} old links, {self.opened:,} pages and reads"
