"""Who may use the review page, and that what the agent wrote stays text."""

import http.client
import os
import re
from urllib.parse import urlencode, urlsplit

from phasegate.review import markup
from tests.diffing import compare
from tests.phasegate.review.browsing import serving
from tests.support import AGENT


def test_the_page_is_locked(waiting):
    with serving(waiting) as address:
        url = urlsplit(address)

        def fetch(path, form=None, **headers):
            connection = http.client.HTTPConnection(url.netloc)
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

        entry = fetch(f"/?{url.query}")
        home, cookie = entry.headers["Location"], entry.headers["Set-Cookie"].split(";")[0]
        opened = fetch(home, Cookie=cookie)
        assert (
            "default-src 'none'" in opened.headers["Content-Security-Policy"] and "first step" in opened.text
        )
        form = dict(re.findall(r'name="(csrf|mark)" value="(.*?)"', opened.text), action="approve")
        before = waiting.events()
        refused = [
            *(
                fetch(path)
                for path in ("/", "/?secret=", "/?secret=%ff", home, f"{home}pulse", f"{home}static/page.css")
            ),
            fetch(f"/?{url.query}", Host="example.org"),
            fetch(home, Cookie=cookie, Host=f"example.org:{url.port}"),
            fetch(f"{home}answer", form),
            *(
                fetch(f"{home}answer", form, Cookie=cookie, Origin=origin)
                for origin in ("null", "http://127.0.0.1:1")
            ),
            fetch(f"{home}answer", {**form, "csrf": ""}, Cookie=cookie),
            fetch(f"{home}answer", {**form, "action": "override", "reason": "x"}, Cookie=cookie),
            fetch(f"{home}file?mark={form['mark']}&id=src/app.py", Cookie=cookie),
            *(fetch(f"{home}{route}") for route in ("drafts?scope=preferences", "diagram", "signing")),
            fetch(f"{home}drafts", {"edits": "[]"}, Cookie=cookie),
            *(
                fetch(f"{home}drafts", {**form, "edits": edits}, Cookie=cookie)
                for edits in ("", "{}", '[{"scope": 1}]')
            ),
            *(
                fetch(f"{home}answer", {**form, "comments": comments}, Cookie=cookie)
                for comments in ("[", "[]", '{"comment:a": {"line": "x"}}')
            ),
            *(
                fetch(f"{home}{route}&mark={form['mark']}", Cookie=cookie)
                for route in ("source?id=src/app.py", "files?wanted=1", "files?wanted=[{}]")
            ),
            fetch(f"{home}totals?mark=another", Cookie=cookie),
            fetch(f"{home}static/../../../../README.md", Cookie=cookie),
        ]
        assert all(
            each.status >= 400 and "PLAN" not in each.text and home not in each.text for each in refused
        )
        assert waiting.events() == before
        assert fetch(f"{home}answer", form, Cookie=cookie).status == 200
    assert not waiting.sh(f"grep -rlF -e '{url.query.partition('=')[2]}' . {os.environ['HOME']} || true")


def test_only_a_human_starts_it(waiting):
    assert waiting.cli("review").returncode == waiting.cli("review", typed="", env=AGENT).returncode == 1


def test_everything_from_the_agent_stays_text():
    text = "<script>a</script> [a](javascript:b) [c](answer) ![d](https://example.org/e) &#x202e; <img onerror=f>\n"
    html = markup.file_html(compare("a.md", "added", b"", text.encode()), True)
    assert not re.search('<script|<img|href="(javascript|answer)|\u202e', html) and "&lt;script&gt;" in html
    code = markup.file_html(compare("a.py", "added", b"", "if a: # <b>\u202e\u200b\rb\n".encode()), True)
    assert (
        re.findall("<mark>(.*?)</mark>", code) == ["U+202E", "U+200B", "U+000D"]
        and 'class="keyword">if' in code
    )
