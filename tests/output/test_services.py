"""PostgreSQL, a server with sign-in, and stores that earlier releases of MLflow made."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from mlflow import MlflowClient

import runner
from runner import InputError
from runner.cli import execute
from runner.output.tracking.sync import sync
from runner.output.tracking.ui import serve
from tests.output.support import (
    SMALL,
    all_runs,
    artifacts,
    free_port,
    local_client,
    mlflow_server,
    old_python,
    python,
    run_id,
)
from tests.support import notice_codes

pytestmark = pytest.mark.services

PASSWORD = "open-sesame-123"


@pytest.fixture(scope="module")
def postgres():
    """The address of a server whose user `ada` needs `PASSWORD`, and a way to run SQL there."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder:

        def call(program, *arguments):
            line = [Path(found).resolve().with_name(program), *arguments]
            options = {"user": user, "cwd": folder, "env": {"PGPASSWORD": PASSWORD}, "text": True}
            return subprocess.check_output(line, **options)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        port = str(free_port())
        call("initdb", "data", "-U", "ada", "--pwfile=password", "-Ascram-sha-256", "-NEUTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        call("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            yield (
                f"127.0.0.1:{port}",
                lambda program, *words: call(
                    program, "-h", "127.0.0.1", "-p", port, "-U", "ada", *words
                ),
            )
        finally:
            call("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def files_with_password():
    return [f for f in Path().rglob("*") if f.is_file() and PASSWORD.encode() in f.read_bytes()]


def test_a_postgresql_store_holds_a_ranked_sweep(postgres, capsys, monkeypatch):
    address, call = postgres
    call("createdb", "runs")
    uri = f"postgresql://ada:{PASSWORD}@{address}/runs?sslpassword={PASSWORD}&sslmode=disable"
    sweep = ["-m", "dataset=iris", "k_grid=5,90", "report=false", f"tracking.uri={uri}"]
    assert execute([*sweep, "tracking.register=iris"]) == 0
    assert sync()
    runs = all_runs(client := MlflowClient(uri))
    assert sorted(run.data.tags["vs_leader"][0] for run in runs) == ["-", "l"]
    assert all("folds.parquet" in artifacts(client, run.info.run_id) for run in runs)
    assert len(client.search_model_versions()) == 1
    assert [path.name for path in Path().iterdir()] == ["outputs"]
    assert PASSWORD not in "".join(capsys.readouterr()) + str(runs)
    assert not files_with_password()

    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    bare = f"postgresql://{address}/runs?user=ada"
    Path("study.yaml").write_text(f"tracking: {{uri: '{bare}'}}")
    assert "not_tracked" in notice_codes(runner.run("study.yaml", *SMALL))
    assert runner.run(f"tracking.uri={bare}", *SMALL).summary["mlflow"]


def test_a_missing_driver_names_its_extra(postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"cv-runner\[postgres\]"):
        runner.run(*SMALL, f"tracking.uri=postgresql://{postgres[0]}/runs")


def as_owner(version, uri):
    """Add a run with that release of MLflow, and count the runs."""
    script = (
        "import mlflow, sys; client = mlflow.MlflowClient(sys.argv[1]); client.create_run('0'); "
        "print(len(client.search_runs(['0'])))"
    )
    return int(subprocess.check_output([old_python(version), "-c", script, uri], text=True))


def assert_refused(uri):
    cure = "earlier release.*mlflow db upgrade"
    with pytest.raises(InputError, match=cure):
        runner.run(*SMALL, f"tracking.uri={uri}")
    with pytest.raises(InputError, match=cure):
        serve(uri)
    runner.run(*SMALL, "tracking=none", "output_dir=job")
    assert not sync(["job"], uri)


@pytest.mark.parametrize("version", ["2.22", "3.8"])
def test_an_older_sqlite_store_is_left_alone_unless_it_is_our_own(version, capsys):
    uri = f"sqlite:///{Path('team.db').absolute()}"
    as_owner(version, uri)
    before = Path("team.db").read_bytes()
    assert_refused(uri)
    assert Path("team.db").read_bytes() == before

    shutil.copy("team.db", "outputs/mlflow.db")
    result = runner.run(*SMALL)
    assert [run.info.run_id for run in all_runs(local_client())] == [run_id(result)]
    assert len(all_runs(local_client(), "Default")) == 1
    (backup,) = Path("outputs").glob("*.backup")
    assert backup.name in capsys.readouterr().err
    assert as_owner(version, f"sqlite:///{backup}") == 2


def test_an_older_postgresql_store_is_left_alone(postgres):
    address, call = postgres
    call("createdb", "team")
    uri = f"postgresql://ada:{PASSWORD}@{address}/team"
    as_owner("2.22", uri)
    assert_refused(uri)
    assert as_owner("2.22", uri) == 2


def test_an_older_registry_is_left_alone(store, monkeypatch):
    as_owner("2.22", uri := f"sqlite:///{Path('team.db').absolute()}")
    before = Path("team.db").read_bytes()
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    python(f"import runner; runner.run(*{SMALL}, 'tracking.register=iris')")
    assert Path("team.db").read_bytes() == before


def test_a_server_with_sign_in(empty_store, tmp_path_factory, monkeypatch, capsys):
    shutil.copy(empty_store, folder := tmp_path_factory.mktemp("server"))
    secrets = {"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD, "MLFLOW_FLASK_SERVER_SECRET_KEY": "key"}
    with mlflow_server(folder, "--app-name", "basic-auth", **secrets) as uri:
        job = (*SMALL, f"tracking.uri={uri}")
        assert "not_tracked" in notice_codes(runner.run(*job, "output_dir=outputs/anonymous"))
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        assert not sync()
        assert f"add tracking.uri={uri}" in capsys.readouterr().err
        assert sync(uri=uri)
        assert runner.run(*job, "tracking.register=iris").summary["mlflow"]
        with monkeypatch.context() as patch:
            patch.delenv("MLFLOW_TRACKING_PASSWORD")
            in_uri = f"tracking.uri={uri.replace('//', f'//admin:{PASSWORD}@')}?api_key={PASSWORD}"
            assert runner.run(*SMALL, in_uri, "tracking.register=iris").summary["mlflow"]
        runs = all_runs(client := MlflowClient(uri))
        assert [run.info.status for run in runs] == ["FINISHED"] * 3
        assert all("folds.parquet" in artifacts(client, run.info.run_id) for run in runs)
        versions = client.search_model_versions()
    assert len(versions) == 2
    assert PASSWORD not in "".join(capsys.readouterr()) + str(runs) + str(versions)
    assert not files_with_password()
