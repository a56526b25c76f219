"""Real SQL engines, started once for the whole run."""

import glob
import importlib.util
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def duck():
    import duckdb

    settings = {"threads": 1, "autoinstall_known_extensions": False}
    with duckdb.connect(config=settings) as connection:
        yield connection


@pytest.fixture(scope="session")
def spark(needs_tool, tmp_path_factory):
    """A local Spark that listens on loopback only."""
    needs_tool("pyspark", importlib.util.find_spec("pyspark"))
    needs_tool("Java", shutil.which("java") or os.environ.get("JAVA_HOME"))
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def postgres(needs_tool):
    """A connection to a PostgreSQL of our own, which listens on loopback only."""
    needs_tool("psycopg", importlib.util.find_spec("psycopg"))
    debian = os.pathsep.join(sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))
    found = shutil.which("initdb") or shutil.which("initdb", path=debian)
    programs = Path(needs_tool("PostgreSQL", found)).resolve().parent
    import psycopg

    # The server refuses to run as root.
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
    password = secrets.token_hex()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="stattree-postgres-") as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def run(program, arguments):
            command = [programs / program, "-D", "data", *shlex.split(arguments)]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U tests -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync")
        run("pg_ctl", f"""start -l log -o "-h 127.0.0.1 -p {port} -k '' -F -c jit=off" """)
        try:
            address = {"host": "127.0.0.1", "port": port, "dbname": "postgres"}
            with psycopg.connect(**address, user="tests", password=password, autocommit=True) as db:
                db.execute("SET TIME ZONE 'UTC'")
                yield db
        finally:
            run("pg_ctl", "stop -m immediate")
