"""Replays the Dockerfile and the compose file without a Docker engine, and goes from an upload to a live decision.

Each dependency is held at its lower bound, since the tests cover the pinned versions.
A temporary folder stands for the image's root, and private servers for the postgres and redis services.
The arguments are the Compose command.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.services import Postgres, Redis, free_port, wait_until

CHECKOUT = Path(__file__).parents[1]


def instructions():
    """The Dockerfile's two stages, each a list of (instruction, the rest of its line)."""
    text = re.sub(r"^#.*\n", "", (CHECKOUT / "Dockerfile").read_text(), flags=re.MULTILINE).replace("\\\n", "")
    stages = re.split(r"^FROM .*\n", text, flags=re.MULTILINE)[1:]
    return [[tuple(line.split(maxsplit=1)) for line in stage.splitlines() if line] for stage in stages]


def lowest_versions():
    """The text of a constraints file that holds each dependency at its lower bound."""
    needed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    return "\n".join(re.sub(r"(\[.*\])?>=", "==", requirement, count=1) for requirement in needed)


def checked_services(compose):
    def config(**variables):
        command = [*compose, "--env-file", os.devnull, "config", "--format", "json"]
        environment = {name: os.environ[name] for name in ("PATH", "HOME")} | variables
        return subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)

    assert "POSTGRES_PASSWORD" in config().stderr, "the stack must not start without a password"
    resolved = config(POSTGRES_PASSWORD=secrets.token_hex())
    assert resolved.returncode == 0, resolved.stderr
    services = json.loads(resolved.stdout)["services"]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")], published
    assert all(service["volumes"][0]["type"] == "volume" for service in services.values())
    return services


class Image:
    def __init__(self, root):
        self.root, self.port = root, free_port()
        self._build, final = instructions()
        self.final = dict(final)
        uid = int(self.final["USER"])
        assert uid != 0
        self.user = {"user": uid, "group": uid, "extra_groups": []} if os.geteuid() == 0 else {}
        self.home = Path(self.moved(self.final["WORKDIR"]))
        variables = self.moved(self.final["ENV"]).replace("$PATH", os.defpath)
        self.environment = dict(pair.split("=", 1) for pair in shlex.split(variables)) | {"HOME": str(self.home)}

    def moved(self, text):
        """The image's paths, address and port, as they are here."""
        text = re.sub(r"\b8000\b", str(self.port), text).replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"(?<!\w)/(opt|data|sources)\b", rf"{self.root}/\1", text)

    def build(self):
        allowed = re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE)
        environment = os.environ | {"PATH": f"{self._python().parent}:{os.environ['PATH']}"}
        for instruction, rest in self._build:
            if instruction == "WORKDIR":
                (folder := Path(self.moved(rest))).mkdir(parents=True)
            elif instruction == "RUN":
                (folder / "source" / "constraints.txt").write_text(lowest_versions())
                subprocess.run(rest, shell=True, check=True, cwd=folder, env=environment)
            else:
                *names, target = rest.split()
                assert instruction == "COPY"
                assert set(names) <= set(allowed), f".dockerignore hides one of {names}"
                copy(names, folder / target)
        shutil.rmtree(folder / "source")  # the final stage does not have it
        self.home.mkdir()
        if self.user:
            self.root.chmod(0o755)
            os.chown(self.home, self.user["user"], self.user["group"])

    def _python(self):
        """Stands for the base image's. One in root's home folder is copied, since the image's user cannot read it."""
        base = Path(sys.base_prefix)
        if not self.user or not base.is_relative_to(Path.home()):
            return Path(sys.executable)
        unneeded = shutil.ignore_patterns("site-packages", "test", "*.a", "*.opt-?.pyc")
        base = shutil.copytree(base, self.root / "python", symlinks=True, ignore=unneeded)
        self.environment["LD_LIBRARY_PATH"] = str(base / "lib")
        return base / "bin" / "python"

    def start(self, command, **options):
        words = [self.moved(word) for word in command]
        return subprocess.Popen(words, cwd=self.home, env=self.environment, text=True, **self.user, **options)

    def penchant(self, *arguments):
        process = self.start([*json.loads(self.final["ENTRYPOINT"]), *arguments], stdout=subprocess.PIPE)
        output = process.communicate()[0]
        assert process.returncode == 0, arguments
        return output

    def is_healthy(self):
        check = json.loads(self.final["HEALTHCHECK"].partition("CMD")[2])
        return self.start(check, stderr=subprocess.DEVNULL).wait() == 0

    @contextmanager
    def container(self, command):
        process = self.start([*json.loads(self.final["ENTRYPOINT"]), *command])
        try:
            yield
        finally:
            process.terminate()
            status = process.wait(10)  # Docker's own patience
        assert status == 0, f"{command} ended with {status}"


def copy(names, target):
    for name in names:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            target.mkdir(exist_ok=True)
            shutil.copy(CHECKOUT / name, target)


def upload_train_and_decide(image):
    key = json.loads(image.penchant("keys", "create", "--role", "admin", "--json"))["key"]
    url, headers = f"http://127.0.0.1:{image.port}/v1/", {"Authorization": f"Bearer {key}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:

        def call(path, **body):
            return http.request("POST" if body else "GET", path, **body).raise_for_status().json()

        upload = call("admin/uploads", files={"file": (image.home / "bookings.csv").read_bytes()})
        options = {"target": "hotel", "drop": ["cab", "experience"]}
        job = call("admin/jobs", json={"kind": "propensity", "data": upload["id"], "options": options})
        job = wait_until(lambda: (now := call(f"admin/jobs/{job['id']}"))["finished_at"] and now, 400)
        assert job["state"] == "succeeded", job
        visit = {"session_id": "visit-1", "features": {"trip_length": 10, "party_size": 4}}
        hotel = wait_until(lambda: call("decide", json=visit)["propensity"].get("hotel"))
    assert 0.5 < hotel["score"] < 0.7, f"a simulated family books a hotel 6 times in 10, but the answer was {hotel}"
    assert any(Path(image.environment["NUMBA_CACHE_DIR"]).rglob("*.nbi")), "Numba has cached nothing"


def main(compose):
    services = checked_services(compose)
    with ExitStack() as stack:
        image = Image(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        image.build()
        image.penchant("demo", "--files", ".")
        assert not image.is_healthy()
        with image.container(json.loads(image.final["CMD"])):
            wait_until(image.is_healthy, 120)

        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        assert services["api"]["environment"] == services["worker"]["environment"]
        image.environment |= {name: image.moved(value) for name, value in services["api"]["environment"].items()}
        image.environment |= {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
        with image.container(services["api"]["command"]), image.container(services["worker"]["command"]):
            wait_until(image.is_healthy, 120)
            upload_train_and_decide(image)
    print("At the lowest versions, the stack takes an upload to a live decision.")


if __name__ == "__main__":
    main(sys.argv[1:])
