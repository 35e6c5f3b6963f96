"""A local GitHub, built from its published API description.

It serves only the paths and takes only the parameters that are described. Each answer is the description's own
example, with the test's values put in.
"""

import copy
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jsonschema


def merged(example, values):
    if not (isinstance(example, dict) and isinstance(values, dict)):
        return values
    return copy.deepcopy(example) | {key: merged(example.get(key), each) for key, each in values.items()}


class Handler(BaseHTTPRequestHandler):
    def followed(self, node):
        while "$ref" in node:
            _, *keys = node["$ref"].split("/")
            node = self.server.description
            for key in keys:
                node = node[key]
        return node

    def answer(self):
        server, parts = self.server, urlsplit(self.path)
        path, query = parts.path.removeprefix("/api/v3"), dict(parse_qsl(parts.query))
        server.heard.append((path, self.headers["Authorization"]))
        if isinstance(given := server.answers.get(path, (404, {})), tuple):
            return self.send(*given, {"message": "no"})
        operation = next(
            each[self.command.lower()]
            for template, each in server.description["paths"].items()
            if re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", template), path) and self.command.lower() in each
        )
        assert query.keys() <= {self.followed(each)["name"] for each in operation.get("parameters", ())}
        if self.command == "POST":
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            jsonschema.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
            given.append(body)
            return self.send(201, {}, {})
        examples = operation["responses"]["200"]["content"]["application/json"]["examples"]
        example = self.followed(next(iter(examples.values())))["value"]
        if not isinstance(given, list):
            return self.send(200, {}, merged(example, given))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        more = (
            {"Link": f'<{server.url}/elsewhere?page={page + 1}>; rel="next"'} if given[page * size :] else {}
        )
        return self.send(
            200, more, [merged(example[0], each) for each in given[(page - 1) * size : page * size]]
        )

    do_GET = do_POST = answer

    def send(self, code, headers, body):
        content = json.dumps(body).encode()
        self.send_response(code)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def github(description):
    """In its `answers`, a path has the values to give, or else a status code with headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.description, server.answers, server.heard = description, {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
