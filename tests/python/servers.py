"""Servers on loopback: a web server that counts what it sends, and SeaweedFS as a real S3."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

KEY, SECRET = "DUMMYACCESSKEY", "dummy-secret-key"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=()):
        self.server.sent.append(len(body) * (self.command == "GET"))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def do_GET(self):
        server = self.server
        server.requests.append(self)
        server.on_request()
        if server.refusal:
            return self.reply(
                server.refusal, f"<Error><Code>No</Code>{self.path}{self.headers}</Error>".encode()
            )
        if (stored := server.files.get(urlsplit(self.path).path)) is None:
            return self.reply(404)
        body, tag = stored
        headers = {"ETag": server.tag_form.format(tag), "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
            return self.reply(412)
        if not (
            server.sends_ranges
            and (asked := re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", "")))
        ):
            return self.reply(200, body, headers)
        start = int(asked[1] or max(len(body) - int(asked[2]), 0))
        end = min(int(asked[2]) + 1, len(body)) if asked[1] else len(body)
        self.reply(206, body[start:end], headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(body)}"})

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.put(urlsplit(self.path).path, self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(200, headers={"ETag": '"new"'})


class WebServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.files, self.requests, self.sent = f"http://127.0.0.1:{self.server_port}", {}, [], []
        self.sends_ranges, self.refusal, self.tag_form, self.on_request = True, None, '"{}"', lambda: None

    def put(self, path, body):
        self.files[path] = body, zlib.adler32(body)
        return self.url + path

    def cost(self, work):
        """What `work` returns, how many requests it made, and how many bytes they fetched."""
        self.sent.clear()
        return work(), len(self.sent), sum(self.sent)


@contextmanager
def web_server():
    with WebServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@dataclass
class S3:
    client: object
    environment: dict

    def objects(self):
        return [found["Key"] for found in self.client.list_objects_v2(Bucket="bucket").get("Contents", [])]

    def open_uploads(self):
        return self.client.list_multipart_uploads(Bucket="bucket").get("Uploads", [])


@contextmanager
def s3_server(folder):
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    options = [
        f"{service}.port{kind}" for service in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    ]
    with ExitStack() as held:
        ports = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in options
        }
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    weed = shutil.which("weed") or Path(sys.prefix, "seaweedfs/bin/weed")
    command = [weed, "server", "-s3", "-s3.config=s3.json", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=32",
    ]
    command += ["-volume.minFreeSpace=0", *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    environment |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
    settings = Config(retries={"total_max_attempts": 1}, proxies={})
    client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
        "s3", endpoint_url=endpoint, config=settings
    )
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    if not client.list_buckets()["Buckets"]:
                        client.create_bucket(Bucket="bucket")
                    client.put_object(Bucket="bucket", Key="ready", Body=bytes(5000))
                    break
                except (BotoCoreError, ClientError):
                    assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                    time.sleep(0.3)
            yield S3(client, environment)
        finally:
            server.kill()
